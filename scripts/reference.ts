// Writes docs/stages.md and pipelines/graph.schema.json. A test fails when either is out of date.
import { writeFileSync } from 'node:fs';
import { describeStages, buildGraphSchema, renderReferencePage } from '../src/graphs/reference.ts';
import { catalog } from '../src/stages/catalog.ts';

const stages = await describeStages(catalog);
writeFileSync('docs/stages.md', renderReferencePage(stages));
writeFileSync('pipelines/graph.schema.json', `${JSON.stringify(buildGraphSchema(stages))}\n`);
