import { globSync, readFileSync } from 'node:fs';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { expect, test } from 'vitest';
import { describeStages, buildGraphSchema, renderReferencePage } from '../../src/graphs/reference.ts';
import type { Catalog } from '../../src/graphs/stage.ts';
import { getInstalledPath } from '../../src/util/installation.ts';
import { catalog } from '../../src/stages/catalog.ts';

const stages = await describeStages(catalog);
const readInstalledFile = (...parts: string[]) => readFileSync(getInstalledPath(...parts), 'utf8');
const isValid = new Ajv2020({ strict: false }).compile(JSON.parse(readInstalledFile('pipelines', 'graph.schema.json')));

test('the reference page and the schema are those that `npm run reference` writes', () => {
  expect(readInstalledFile('docs', 'stages.md')).toBe(renderReferencePage(stages));
  expect(readInstalledFile('pipelines', 'graph.schema.json').trim()).toBe(JSON.stringify(buildGraphSchema(stages)));
});

test.each(stages)("the options of $name's example are valid", async ({ name, example }) => {
  const { default: stage } = await (catalog as Catalog)[name]!();
  expect(stage.options.safeParse((example as { options?: object }).options ?? {}).error).toBeUndefined();
  expect(isValid({ format: 1, stages: [JSON.parse(JSON.stringify(example))] })).toBe(true);
});

test.each(globSync('{pipelines,examples}/**/*.graph.json', { cwd: getInstalledPath() }).toSorted())(
  'the schema accepts %s',
  (file) => {
    expect(isValid(JSON.parse(readInstalledFile(file))), JSON.stringify(isValid.errors?.slice(0, 3))).toBe(true);
  },
);

test.each([{ flop: 0.5 }, { flip: 2 }, { flip: 'half' }])('the schema rejects a warp with %j', (options) => {
  expect(isValid({ format: 1, stages: [{ id: 'warp', type: 'warp', options }] })).toBe(false);
});
