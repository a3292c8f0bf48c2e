import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { CoalescingScheduler, type CoalescingSchedulerOptions } from '../../src/util/coalescing-scheduler.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

interface Scenario extends CoalescingSchedulerOptions {
  requestTimes: number[];
  /** For each run. The default is 10. */
  durationsMs?: number[];
  /** How many runs fail before the first that succeeds. */
  failureCount?: number;
  shutdownTime?: number;
}

/** Returns the start time of each run, in milliseconds. */
async function simulateRuns({ requestTimes, durationsMs, failureCount = 0, shutdownTime = 1e5, ...options }: Scenario) {
  const runs: (number | string)[] = [];
  const scheduler = new CoalescingScheduler(async ({ isFinal }) => {
    const index = runs.push(isFinal ? `final at ${performance.now()}` : performance.now()) - 1;
    await new Promise((resolve) => setTimeout(resolve, durationsMs?.[index] ?? 10));
    return index >= failureCount;
  }, options);
  const shutdown = new AbortController();
  for (const time of requestTimes) setTimeout(() => scheduler.request(), time);
  setTimeout(() => shutdown.abort(), shutdownTime);
  await Promise.all([scheduler.run(shutdown.signal), vi.runAllTimersAsync()]);
  return runs;
}

test.each<[string, Scenario, (number | string)[]]>([
  ['nothing runs without a request', { requestTimes: [] }, []],
  ['an idle scheduler serves a request immediately', { requestTimes: [5, 500], minDelayMs: 100 }, [5, 500]],
  ['requests during a run and its delay are coalesced', { requestTimes: [5, 6, 7, 50], minDelayMs: 100 }, [5, 115]],
  ['the first run waits for initialDelayMs', { requestTimes: [5], initialDelayMs: 300 }, [300]],
  ['the delay is proportional to the duration', { requestTimes: [5, 6], durationFactor: 10 }, [5, 115]],
  [
    'ignoreSingleSlowRun lengthens the delay only after two slow runs',
    {
      requestTimes: [5, 6, 200, 400],
      durationsMs: [100, 200],
      minDelayMs: 20,
      durationFactor: 10,
      ignoreSingleSlowRun: true,
    },
    [5, 125, 1325],
  ],
  ['a failed run is retried', { requestTimes: [5], failureCount: 2, retryDelayMs: 1000 }, [5, 1015, 2025]],
  [
    'shutdown serves a pending request without the delay',
    { requestTimes: [5, 20], minDelayMs: 1000, shutdownTime: 50 },
    [5, 'final at 50'],
  ],
  ['the final run waits for the current run', { requestTimes: [5, 6], shutdownTime: 7 }, [5, 'final at 15']],
  [
    'a failed final run is not retried',
    { requestTimes: [5], failureCount: 9, retryDelayMs: 1000, shutdownTime: 50 },
    [5, 'final at 50'],
  ],
  ['finalRun "always" needs no request', { requestTimes: [], finalRun: 'always', shutdownTime: 50 }, ['final at 50']],
  ['finalRun "never" drops a pending request', { requestTimes: [5, 6], finalRun: 'never', shutdownTime: 7 }, [5]],
])('%s', async (_, scenario, expected) => {
  expect(await simulateRuns(scenario)).toEqual(expected);
});

test('a request before run() is served, and an exception in the job rejects run()', async () => {
  const scheduler = new CoalescingScheduler(() => Promise.reject(new Error('disk full')));
  scheduler.request();
  await expect(scheduler.run(new AbortController().signal)).rejects.toThrow('disk full');
});
