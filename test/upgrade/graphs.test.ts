import { expect, test } from 'vitest';
import { runPipeline, runPipelineOrThrow } from '../support/command.ts';
import { launchPipeline } from '../support/running.ts';
import { expectResultTablesToMatch, expectTableToMatch, useFixtureWorkspace } from './assertions.ts';
import { RECORDED_RUNS, WATCH_ARGUMENTS } from './commands.ts';

useFixtureWorkspace();

test.each(RECORDED_RUNS.map((run) => [run.title, run] as const))(
  '%s gives the values of release 0.1.0',
  async (_, { name, args, tables }) => {
    await runPipelineOrThrow(...args, '--output', 'output');
    for (const table of tables) expectTableToMatch(`output/${table}`, `expected/${name}/${table}`);
  },
);

test('a copied watch graph gives the values of release 0.1.0', async () => {
  const watcher = launchPipeline([...WATCH_ARGUMENTS, '--output', 'output']);
  await watcher.waitForFileCount(4);
  const { status, stderr } = await watcher.stop();
  expect(status, stderr).toBe(0);
  expectResultTablesToMatch('output', 'expected/watch');
});

test.each(['graphs/choroidnet.graph.json', 'graphs/kugelman-patch.graph.json', 'docs/grid.experiment.json'])(
  '%s of release 0.1.0 passes pipeline check',
  async (file) => {
    const { status, stderr } = await runPipeline('check', file);
    expect(status, stderr).toBe(0);
  },
);
