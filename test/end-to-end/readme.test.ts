import { cpSync, existsSync, readFileSync } from 'node:fs';
import { beforeAll, expect, test, vi } from 'vitest';
import { getInstalledPath } from '../../src/util/installation.ts';
import { toSetArguments, SIMULATED_MASK_ARGUMENTS, startPipeline, runPipelineOrThrow } from '../support/command.ts';
import { readTable, createTempDirectory } from '../support/files.ts';

const getTempPath = createTempDirectory();
const commands = [...readFileSync(getInstalledPath('README.md'), 'utf8').matchAll(/^pipeline ([^#\n]+)/gm)].map(
  ([, line]) => line!.trim().split(/ +/),
);
/** Arguments added to a README command, by graph: the legend of the simulated masks, and a short training. */
const EXTRA_ARGUMENTS: Record<string, string[]> = {
  'train.graph.json': [...SIMULATED_MASK_ARGUMENTS, ...toSetArguments({ steps: 2, batchSize: 1 })],
  'evaluate.graph.json': SIMULATED_MASK_ARGUMENTS,
};

beforeAll(async () => {
  process.chdir(getTempPath());
  await runPipelineOrThrow(
    'run',
    'simulate.graph.json',
    '--output',
    'labelled',
    ...toSetArguments({ count: 3, width: 768 }),
  );
  cpSync('labelled', 'held-out', { recursive: true });
  for (const directory of ['scans', 'incoming']) cpSync('labelled/images', directory, { recursive: true });
  return () => process.chdir(getInstalledPath());
});

async function runUntil(args: string[], condition: (outputText: string) => unknown) {
  const { child, output, finished } = startPipeline(args);
  try {
    await vi.waitFor(() => condition(output.stdout + output.stderr), { timeout: 60_000, interval: 200 });
  } finally {
    child.kill('SIGTERM');
    await finished;
  }
}

/** Runners for the commands that do not exit on their own. */
const LONG_RUNNING_COMMANDS: Record<string, (args: string[]) => Promise<void>> = {
  watch: (args) =>
    runUntil(args, () => expect(readTable(getTempPath(args.at(-1)!, 'measurements.csv'))).toHaveLength(3)),
  review: (args) =>
    runUntil(args, async (outputText) => expect((await fetch(outputText.match(/http:\S+/)![0])).ok).toBe(true)),
};

test('the commands of the README succeed when run in order', async () => {
  for (const args of commands)
    await (LONG_RUNNING_COMMANDS[args[0]!]?.(args) ??
      runPipelineOrThrow(...args, ...(EXTRA_ARGUMENTS[args[1]!] ?? [])));
  expect(commands.map(([name]) => name)).toEqual(expect.arrayContaining(['segment', 'review', 'watch', 'run']));
  expect(readTable(getTempPath('results/acquisitions.csv'))).toHaveLength(3);
  expect(readTable(getTempPath('scores/scores.csv'))).toHaveLength(3);
  expect(existsSync(getTempPath('results/report.html'))).toBe(true);
});
