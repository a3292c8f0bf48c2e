import { mkdirSync, readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startPipeline, writeSimulatedScans } from '../support/command.ts';
import { createTempDirectory } from '../support/files.ts';

const resolvePath = createTempDirectory();

// ONNX Runtime's telemetry queues its reports, and an id of the machine, in the user's cache directory.
test("a run starts no library's telemetry, and leaves nothing in the user's directories", async () => {
  await writeSimulatedScans(resolvePath('set'), 1);
  mkdirSync(resolvePath('home'));
  // Any other variable might tell the runtime that this is a test, for which it sends nothing.
  const unset = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
  const { finished } = startPipeline(
    ['segment', resolvePath('set', 'images'), '--output', resolvePath('results'), '--engine', 'onnx'],
    {
      ...unset,
      HOME: resolvePath('home'),
      TMPDIR: resolvePath('home'),
    },
  );
  expect((await finished).stderr).toContain('1/1 files');
  expect(readdirSync(resolvePath('home'), { recursive: true })).toEqual([]);
});
