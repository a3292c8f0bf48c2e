import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { DebounceQueue } from '../../src/watching/debounce-queue.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

const neverAborted = new AbortController().signal;

/** Takes the next file, and returns the time in milliseconds since the start of the test. */
async function takeAndGetTime(queue: DebounceQueue): Promise<number> {
  await Promise.all([queue.take(neverAborted), vi.runAllTimersAsync()]);
  return performance.now();
}

test('a file is ready debounceMs after its last change, and is retried with backoff until incompleteTimeoutMs', async () => {
  const queue = new DebounceQueue({ debounceMs: 2000, incompleteTimeoutMs: 15_000 });
  queue.recordChange('a');
  vi.advanceTimersByTime(1000);
  queue.recordChange('a');
  const times = [await takeAndGetTime(queue)];
  // A timer can fire slightly early. Waiting for the remainder must not count as a retry.
  queue.requeueWhenStable('a', ['a']);
  times.push(await takeAndGetTime(queue));
  while (!queue.hasTimedOut(['a'])) {
    queue.requeueWithBackoff('a', ['a']);
    times.push(await takeAndGetTime(queue));
  }
  expect(times).toEqual([3000, 3000, 5000, 9000, 16_000]);
});

test('a file that changes while in progress is returned again, but only after it is finished', async () => {
  const queue = new DebounceQueue({ debounceMs: 10, incompleteTimeoutMs: 10 });
  queue.recordChange('a');
  await takeAndGetTime(queue);
  queue.recordChange('a');
  vi.advanceTimersByTime(5);
  queue.recordChange('b');
  vi.runAllTimers();
  expect(await queue.take(neverAborted)).toBe('b');
  for (const name of ['a', 'b']) queue.finish(name);
  vi.runAllTimers();
  expect(queue.pendingCount).toBe(1);
  expect(await queue.take(neverAborted)).toBe('a');
});
