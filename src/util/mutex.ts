/** Runs `task` once all earlier tasks have settled, and returns its result. */
export type RunExclusive = <T>(task: () => T | Promise<T>) => Promise<T>;

/** Tasks run in call order. A task that fails rejects only its own promise. The mutex is not reentrant. */
export function createMutex(): RunExclusive {
  let previous: Promise<unknown> = Promise.resolve();
  return (task) => {
    const runTask = () => task();
    const result = previous.then(runTask, runTask);
    previous = result;
    return result;
  };
}
