import path from 'node:path';
import { locateGraph, readGraphFile } from '../graphs/graph-file.ts';
import { getValueAtPath } from '../graphs/problems.ts';
import { isShippedModel } from '../util/installation.ts';

export interface GraphFlags {
  input?: string[];
  test?: string[];
  model?: string;
  scale?: string;
  manifest?: string;
  set?: Record<string, string>;
  plugin?: string[];
}

export type GraphArguments = Awaited<ReturnType<typeof readGraphArguments>>;

/** Absolute paths make a run's identity independent of how its paths were written. */
const resolvePaths = (paths?: string[]) => paths?.map((inputPath) => path.resolve(inputPath));

/** Reads a graph or an experiment. Each flag but `set` and `plugin` sets the graph parameter of the same name. */
export async function readGraphArguments(
  pathOrName: string,
  { input, test, model, scale, manifest, set, plugin }: GraphFlags,
) {
  const flagValues = {
    input: resolvePaths(input),
    test: resolvePaths(test),
    model: !model || isShippedModel(model) ? model : path.resolve(model),
    scale,
    manifest: manifest && path.resolve(manifest),
  };
  const values = {
    ...set,
    ...Object.fromEntries(Object.entries(flagValues).filter(([, value]) => value !== undefined)),
  };
  const file = locateGraph(pathOrName);
  const document = await readGraphFile(file);
  return {
    file,
    name: path.basename(file),
    document,
    plugins: plugin,
    values,
    isExperiment: getValueAtPath(document, ['kind']) === 'experiment',
  };
}
