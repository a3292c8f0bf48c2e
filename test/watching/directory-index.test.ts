import { appendFileSync, rmSync, symlinkSync, watch } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { DirectoryIndex } from '../../src/watching/directory-index.ts';
import { writeTestFile, createTempDirectory } from '../support/files.ts';
import { waitUntil } from '../support/running.ts';

vi.mock('node:fs', async (original) => ({
  ...(await original<object>()),
  watch: vi.fn<() => never>(() => {
    throw new Error('File system events are unavailable, as on a network share.');
  }),
}));

const resolvePath = createTempDirectory();

test('polling finds every added, changed and removed file, and skips symlink loops and marked directories', async () => {
  for (const name of ['old', 'sub/gone', 'results/marker', 'results/overlay', 'copy.tmp/x'])
    writeTestFile(resolvePath(name), '1');
  symlinkSync(resolvePath(), resolvePath('sub/loop'));
  const sizes: Record<string, number> = {};
  const ending = new AbortController();
  const index = new DirectoryIndex(
    {
      root: resolvePath(),
      skipMarker: 'marker',
      isIgnored: (name) => name.endsWith('.tmp'),
      onChange: (name, fingerprint) => (sizes[name] = parseInt(fingerprint)),
      onRemove: (name) => delete sizes[name],
      log: expect.unreachable,
    },
    ending.signal,
  );
  await index.start();
  expect(sizes).toEqual({ old: 1, 'sub/gone': 1 });
  const tracking = index.trackChanges();
  onTestFinished(() => (ending.abort(), tracking));

  writeTestFile(resolvePath('new/deep/file'), '123');
  rmSync(resolvePath('sub'), { recursive: true });
  await waitUntil(() => expect(sizes).toEqual({ old: 1, 'new/deep/file': 3 }));
  appendFileSync(resolvePath('old'), '2');
  await waitUntil(() => expect(sizes.old).toBe(2));
  expect(watch).toHaveBeenCalled();
});
