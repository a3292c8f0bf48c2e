import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { UsageError } from '../util/errors.ts';
import { writeJson } from '../formats/json.ts';
import { locateGraph, readGraphFile, getShippedGraphPath } from '../graphs/graph-file.ts';
import { getValueAtPath } from '../graphs/problems.ts';
import { expandGraph } from '../plugins/open-graph.ts';

/** Copies a shipped graph with its includes expanded, so that every stage can be edited. */
export async function runInitCommand(name: string, destination?: string): Promise<void> {
  const shippedFile = [name, `${name}.graph.json`].map(getShippedGraphPath).find((file) => existsSync(file));
  const file = shippedFile ?? locateGraph(getShippedGraphPath(name));
  const targetFile = destination ?? path.basename(file);
  if (existsSync(targetFile))
    throw new UsageError(`${targetFile} exists. Give another file name as the second argument.`);
  const { document } = await expandGraph({ document: await readGraphFile(file), file });
  const schema = getValueAtPath(document, ['kind'])
    ? {}
    : { $schema: pathToFileURL(getShippedGraphPath('graph.schema.json')).href };
  await mkdir(path.dirname(targetFile), { recursive: true });
  await writeJson(targetFile, { ...schema, ...(document as object) });
  console.log(`Wrote ${targetFile}. Check it with: pipeline check ${targetFile}`);
}
