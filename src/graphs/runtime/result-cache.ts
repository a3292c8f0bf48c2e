import { LRUCache } from 'lru-cache';
import { getByteSize } from '../../util/shared-memory.ts';
import type { Outcome, Task } from '../../workers/task.ts';

type TaskExecutor = (task: Task) => Promise<Outcome>;

const ENTRY_OVERHEAD_BYTES = 1024;

/**
 * Memoizes outcomes by the identity of the input value, in an LRU cache of `megabytes`. Concurrent calls share a task.
 */
export function withCache(execute: TaskExecutor, megabytes: number): TaskExecutor {
  const cache = new LRUCache<object, Outcome>({
    maxSize: Math.ceil(megabytes * 2 ** 20),
    sizeCalculation: (outcome) => getByteSize(outcome) + ENTRY_OVERHEAD_BYTES,
  });
  const inFlight = new Map<object, Promise<Outcome>>();

  async function executeAndCache(key: object, task: Task): Promise<Outcome> {
    try {
      const outcome = await execute(task);
      if ('value' in outcome) cache.set(key, outcome);
      return outcome;
    } finally {
      inFlight.delete(key);
    }
  }

  return async (task) => {
    const key = task.value as object;
    const existing = cache.get(key) ?? inFlight.get(key);
    if (existing) return existing;
    const outcome = executeAndCache(key, task);
    inFlight.set(key, outcome);
    return outcome;
  };
}
