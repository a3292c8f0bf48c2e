import type { Outcome, Task, TimedOutcome } from '../../workers/task.ts';
import type { Scatter } from '../stage.ts';

export interface ScatterOptions {
  /** The maximum number of parts of one item that are in the pool at a time. */
  concurrency: number;
  /** No further task is started once this is aborted. */
  closing: AbortSignal;
  runTask(task: Task): Promise<TimedOutcome>;
}

/**
 * Runs a task whose first step is a scatter stage: one pool task for each part, and then the task itself on the merged
 * value. The durations of the parts are added to that of the first step.
 */
export async function runScatterTask(task: Task, scatter: Scatter, options: ScatterOptions): Promise<TimedOutcome> {
  const { concurrency, closing, runTask } = options;
  const steps = [{ ...task.steps[0]!, isPart: true }];
  const parts = scatter.split(task.value as never);
  const outcomes: Outcome[] = [];
  let partsDurationMs = 0;
  let fatalOutcome: TimedOutcome | undefined;

  // The loops share one iterator, so each part is taken once.
  const pendingParts = parts.entries();
  async function runParts(): Promise<void> {
    for (const [index, value] of pendingParts) {
      if (fatalOutcome || closing.aborted) return;
      const outcome = await runTask({ ...task, steps, value });
      if ('failure' in outcome && outcome.failure.scope !== 'input') fatalOutcome ??= outcome;
      partsDurationMs += outcome.stepDurationsMs[0] ?? 0;
      outcomes[index] = outcome;
    }
  }
  await Promise.all(Array.from({ length: Math.min(concurrency, parts.length) }, runParts));
  if (fatalOutcome) return fatalOutcome;
  if (closing.aborted) return { value: undefined, stepDurationsMs: [] };

  const outcome = await runTask({ ...task, value: scatter.merge(task.value as never, outcomes as never[]) });
  const [firstDurationMs = 0, ...laterDurationsMs] = outcome.stepDurationsMs;
  return { ...outcome, stepDurationsMs: [partsDurationMs + firstDurationMs, ...laterDurationsMs] };
}
