import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { runScatterTask } from '../../src/graphs/runtime/scatter.ts';
import type { Scatter } from '../../src/graphs/stage.ts';
import type { Failure, Outcome, Task, TimedOutcome } from '../../src/workers/task.ts';

const PART_COUNT = 20;
const TASK: Task = {
  steps: [{ id: 'double', type: 'double', settings: {} }],
  value: Array.from({ length: PART_COUNT }, (_, index) => index),
  header: { key: 'a', epoch: 0 },
  seed: 0,
  output: '',
};
const SCATTER: Scatter = {
  split: (parts: number[]) => parts,
  runPart: () => {},
  merge: (_, outcomes: Outcome[]) => outcomes.map((outcome) => ('value' in outcome ? outcome.value : 'failed')),
};

/** Doubles each part, and finishes them out of order. Part 5 fails with `failureScope`, if that is given. */
async function runDoubling(failureScope?: Failure['scope'], closing = new AbortController().signal) {
  const counts = { started: 0, running: 0, maxRunning: 0 };
  async function runTask({ steps, value }: Task): Promise<TimedOutcome> {
    if (!steps[0]!.isPart) return { value, stepDurationsMs: [100] };
    counts.started++;
    counts.maxRunning = Math.max(counts.maxRunning, ++counts.running);
    for (let tick = 0; tick < 3 - (Number(value) % 3); tick++) await setImmediate();
    counts.running--;
    if (failureScope && value === 5)
      return { failure: { stage: 'double', message: 'No.', scope: failureScope }, stepDurationsMs: [] };
    return { value: 2 * Number(value), stepDurationsMs: [1] };
  }
  return { outcome: await runScatterTask(TASK, SCATTER, { concurrency: 4, closing, runTask }), counts };
}

test('parts run concurrently up to the limit, and are merged in order', async () => {
  const { outcome, counts } = await runDoubling();
  const value = Array.from({ length: PART_COUNT }, (_, index) => 2 * index);
  expect(outcome).toEqual({ value, stepDurationsMs: [100 + PART_COUNT] });
  expect(counts.maxRunning).toBe(4);
});

test('a part that fails as an input is passed to merge', async () => {
  const value = Array.from({ length: PART_COUNT }, (_, index) => (index === 5 ? 'failed' : 2 * index));
  expect((await runDoubling('input')).outcome).toMatchObject({ value });
});

test('a part that fails the run starts no further parts, and waits for the running ones', async () => {
  const { outcome, counts } = await runDoubling('run');
  expect(outcome).toMatchObject({ failure: { scope: 'run' } });
  expect(counts.started).toBeLessThan(PART_COUNT);
  expect(counts.running).toBe(0);
});

test('a closing session starts no part', async () => {
  expect((await runDoubling(undefined, AbortSignal.abort())).counts.started).toBe(0);
});
