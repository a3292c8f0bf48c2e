import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createMutex } from '../../src/util/mutex.ts';

test('tasks run one at a time, in call order, and return their own results', async () => {
  const runExclusive = createMutex();
  const log: string[] = [];
  const results = [20, 0].map((delayMs, index) =>
    runExclusive(async () => {
      log.push(`start ${index}`);
      await sleep(delayMs);
      log.push(`end ${index}`);
      return index;
    }),
  );
  expect(await Promise.all(results)).toEqual([0, 1]);
  expect(log).toEqual(['start 0', 'end 0', 'start 1', 'end 1']);
});

test('a task that throws rejects only its own promise', async () => {
  const runExclusive = createMutex();
  const failing = runExclusive(() => {
    throw new Error('disk full');
  });
  const next = runExclusive(() => 'done');
  await expect(failing).rejects.toThrow('disk full');
  expect(await next).toBe('done');
});
