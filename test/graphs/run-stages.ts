import { pathToFileURL } from 'node:url';
import { checkGraph } from '../../src/graphs/check.ts';
import { runGraph, type RunSettings } from '../../src/graphs/run.ts';
import { getInstalledPath } from '../../src/util/installation.ts';
import { catalog, observed } from './catalog.ts';

const catalogUrl = pathToFileURL(getInstalledPath('build', 'test', 'catalog.js')).href;

/** A stage's type is its id up to the first digit. */
export const createStage = (id: string, from?: unknown, options?: object, rest?: object) => ({
  id,
  type: id.replace(/\d.*/, ''),
  from,
  options,
  ...rest,
});
export const checkStages = (stages: object[]) => checkGraph({ format: 1, stages }, { name: 'test', catalog });
const resetObserved = () =>
  void Object.assign(observed, { produced: 0, maxBacklog: 0, closed: 0, finished: 0, items: [] });
export const createRange = (count: number) => Array.from({ length: count }, (_, n) => n);
export const getCollectedValues = () => observed.items.flatMap((item) => ('value' in item ? [item.value] : []));
export const getCollectedNumbers = () => getCollectedValues().map(({ n }) => n);

export async function runStages(stages: object[], settings: Partial<RunSettings> = {}) {
  resetObserved();
  return runGraph(await checkStages(stages), { catalogUrl, workers: 2, ...settings });
}
