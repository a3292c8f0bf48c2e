import { getEventListeners } from 'node:events';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { sleepUnlessAborted } from '../../src/util/sleep.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

test('a sleep lasts for its delay and leaves no listener on its signal', async () => {
  const { signal } = new AbortController();
  const endTime = sleepUnlessAborted(500, signal).then(() => performance.now());
  await vi.runAllTimersAsync();
  expect(await endTime).toBe(500);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});

test('an abort ends the current sleep and every later one, and leaves no timer', async () => {
  const controller = new AbortController();
  const sleeping = sleepUnlessAborted(500, controller.signal);
  controller.abort();
  await sleeping;
  await sleepUnlessAborted(500, controller.signal);
  expect(vi.getTimerCount()).toBe(0);
});
