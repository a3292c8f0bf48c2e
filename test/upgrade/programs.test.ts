// `tsc` also type-checks these programs and the plugins beside them against the current library.
import { execFile } from 'node:child_process';
import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { getInstalledPath } from '../../src/util/installation.ts';
import { readTable } from '../support/files.ts';
import { useFixtureWorkspace } from './assertions.ts';

useFixtureWorkspace();

/** Runs a program as the docs of release 0.1.0 do, with the current package installed. Returns its stdout's lines. */
async function runProgram(...args: string[]): Promise<string[]> {
  mkdirSync('node_modules');
  symlinkSync(getInstalledPath(), 'node_modules/choroid-pipeline', 'junction');
  const jiti = getInstalledPath('node_modules', 'jiti', 'lib', 'jiti-cli.mjs');
  const { stdout } = await promisify(execFile)(process.execPath, [jiti, ...args]);
  return stdout.trim().split('\n');
}

// Both programs use the bundled model, which may change between releases, so no measured value is compared.
test('examples/library.ts of release 0.1.0 prints a result for each scan', async () => {
  expect(await runProgram('examples/library.ts', 'labelled/images')).toEqual(
    [0, 1, 2].map((index) => expect.stringMatching(`^simulated-${index}\\.png: (\\d+\\.\\d|no choroid)$`)),
  );
});

test('the program and the plugin in docs/plugins.md of release 0.1.0 run', async () => {
  rmSync('results', { recursive: true });
  expect(await runProgram('docs/program.ts')).toEqual([0, 1, 2].map((index) => `simulated-${index}`));
  expect(readTable('results/measurements.csv')).toHaveLength(7);
});
