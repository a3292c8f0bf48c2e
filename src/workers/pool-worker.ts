// The entry point of each pool thread.
import { workerData } from 'node:worker_threads';
import { GarbageCollectionScheduler } from '../util/garbage-collection.ts';
import { createMutex } from '../util/mutex.ts';
import type { PoolMessage, WorkerSetup } from './pool.ts';
import { executeTask, type ItemFunction, type Step, type TimedOutcome } from './task.ts';

interface PoolStage {
  run: ItemFunction;
  runPart?: ItemFunction;
}

type Catalog = Record<string, () => Promise<{ default: PoolStage }>>;

const { catalogUrl, types } = workerData as WorkerSetup;
const { catalog, loadPluginCatalog } = (await import(catalogUrl)) as {
  catalog: Catalog;
  loadPluginCatalog(plugin: string): Promise<Catalog>;
};
const stages = new Map<string, PoolStage>();
const collector = new GarbageCollectionScheduler();
let countedBytes = 0;

async function importStage({ type, plugin }: Pick<Step, 'type' | 'plugin'>): Promise<PoolStage> {
  const stage = (await (plugin ? await loadPluginCatalog(plugin) : catalog)[type]!()).default;
  stages.set(type, stage);
  return stage;
}

// A result that cannot be cloned throws a DOMException, which would reach the main thread without its message.
process.on('uncaughtException', (error) => {
  throw error instanceof DOMException ? new Error(error.message) : error;
});

await Promise.all(types.map((type) => importStage({ type })));

function handleMessage({ task, currentStep, producedBytes }: PoolMessage): Promise<TimedOutcome> {
  collector.addBytes(producedBytes - countedBytes);
  countedBytes = producedBytes;
  return collector.trackAllocations(() =>
    executeTask(task, async (step, index) => {
      Atomics.store(currentStep, 0, index);
      const stage = stages.get(step.type) ?? (await importStage(step));
      return step.isPart ? stage.runPart! : stage.run;
    }),
  );
}

const runExclusive = createMutex();

export default (message: PoolMessage): Promise<TimedOutcome> => runExclusive(() => handleMessage(message));
