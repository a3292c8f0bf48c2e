import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { lockDirectory, tryWithDirectoryLock } from '../../src/util/directory-lock.ts';
import { createTempDirectory } from '../support/files.ts';

const resolvePath = createTempDirectory();

test('a run waits for a short-term holder, and then excludes short-term holders and other runs', async () => {
  const order: string[] = [];
  const shortTermTask = tryWithDirectoryLock(resolvePath(), async () => {
    await setTimeout(100);
    order.push('short-term');
  });
  const lock = await lockDirectory(resolvePath());
  order.push('run');
  expect(await shortTermTask).toBe(true);
  expect(await tryWithDirectoryLock(resolvePath(), async () => void order.push('late'))).toBe(false);
  expect(order).toEqual(['short-term', 'run']);
  await expect(lockDirectory(resolvePath())).rejects.toThrow('Another process is writing');
  lock[Symbol.dispose]();
  await expect(tryWithDirectoryLock(resolvePath(), () => Promise.reject(new Error('disk full')))).rejects.toThrow(
    'disk full',
  );
  using _lockAfterFailure = await lockDirectory(resolvePath());
});
