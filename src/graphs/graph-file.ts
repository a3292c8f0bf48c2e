import { existsSync, readdirSync } from 'node:fs';
import path from 'node:path';
import { getErrorMessage, UsageError } from '../util/errors.ts';
import { readJson } from '../formats/json.ts';
import { getInstalledPath } from '../util/installation.ts';
import { suggestName } from './problems.ts';

export const getShippedGraphPath = (name: string): string => getInstalledPath('pipelines', name);

/** Returns `pathOrName` if that file exists, or else the path of the shipped graph with that name. */
export function locateGraph(pathOrName: string): string {
  const file = [pathOrName, getShippedGraphPath(pathOrName)].find((candidate) => existsSync(candidate));
  if (file) return file;
  const suggestion = suggestName(
    path.basename(pathOrName),
    readdirSync(getShippedGraphPath('')).filter((name) => /\.(graph|experiment)\.json$/.test(name)),
  );
  throw new UsageError(`There is no file ${pathOrName}, and no shipped graph of that name. ${suggestion}`);
}

export async function readGraphFile(pathOrName: string): Promise<unknown> {
  const file = locateGraph(pathOrName);
  try {
    return await readJson(file);
  } catch (error) {
    throw new UsageError(`Cannot read the graph ${file}: ${getErrorMessage(error)}`);
  }
}
