import { randomUUID } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { getShippedGraphPath } from '../../src/graphs/graph-file.ts';
import { version } from '../../src/util/installation.ts';
import { Dispatcher } from '../../src/queue/dispatcher.ts';
import {
  runPipeline,
  toSetArguments,
  SIMULATED_MASK_ARGUMENTS,
  startPipeline,
  runPipelineOrThrow,
  TINY_TRAINING,
} from '../support/command.ts';
import { writeTestFile, readTable, createTempDirectory } from '../support/files.ts';
import {
  computeFileDigests,
  GRAPH_SEARCH_ARGUMENTS,
  buildInferenceArguments,
  writePlainScans,
  writeTinyModel,
} from '../support/results.ts';
import { launchPipeline } from '../support/running.ts';
import { hasValkey, Valkey } from '../support/valkey.ts';

const resolvePath = createTempDirectory();
const server = new Valkey();
const readScanBytes = (index: number) => readFileSync(resolvePath(`set/images/plain-${index % 8}.png`));
const buildSegmentArguments = (input: string, output: string, name = 'segment') => [
  ...buildInferenceArguments(name, resolvePath(input), resolvePath(output), resolvePath('set/model')),
  ...GRAPH_SEARCH_ARGUMENTS,
];
const launchWithQueue = (args: string[]) => launchPipeline([...args, '--queue', server.url]);
const launchWorker = (...extraArguments: string[]) =>
  launchWithQueue(['worker', '--output', resolvePath('root'), '--engine', 'onnx', '--workers', '1', ...extraArguments]);

describe.skipIf(!hasValkey)('on a real server', () => {
  beforeAll(async () => {
    mkdirSync(resolvePath('root'));
    await writePlainScans(resolvePath('set'), 8);
    await Promise.all([server.start(), writeTinyModel(resolvePath('set'))]);
    for (let index = 0; index < 300; index++) writeTestFile(resolvePath(`many/${index}.png`), readScanBytes(index));
    writeTestFile(resolvePath('many/cut.png'), readScanBytes(0).subarray(0, 3000));
    writeTestFile(resolvePath('many/notes.txt'), 'Not a scan');
    await runPipeline(...buildSegmentArguments('many', 'alone'));
  });
  afterAll(() => server.kill());

  test('with a worker killed mid-job and the server restarted, the results are those of one machine', async () => {
    const run = launchWithQueue(buildSegmentArguments('many', 'root/shared'));
    const killedWorker = launchWorker();
    await run.waitForFileCount(1);
    const logs = [await killedWorker.stop('SIGKILL')];
    const second = launchWorker();
    await second.waitForMessage('Working on');
    await server.kill();
    await run.waitForMessage('is unreachable');
    await server.start();
    logs.push(await run.finished, await second.stop());
    expect(logs.map(({ status }) => status)).toEqual([null, 3, 0]);
    expect(computeFileDigests(resolvePath('root/shared'))).toEqual(computeFileDigests(resolvePath('alone')));
    expect(JSON.stringify(logs)).not.toContain('CANARY');
  });

  test("another worker takes over a dead one's jobs", async () => {
    const [run, killedWorker] = [
      launchWithQueue(buildSegmentArguments('set/images', 'root/taken-over')),
      launchWorker(),
    ];
    await killedWorker.waitForMessage('Working on');
    await killedWorker.stop('SIGKILL');
    launchWorker();
    expect((await run.finished).status).toBe(0);
    expect(readTable(resolvePath('root/taken-over/measurements.csv'))).toHaveLength(8);
  });

  test('a killed run resumes when it is restarted, while the workers still have its jobs', async () => {
    launchWorker();
    const first = launchWithQueue(buildSegmentArguments('many', 'root/again'));
    await first.waitForFileCount(1);
    await first.stop('SIGKILL');
    expect((await launchWithQueue(buildSegmentArguments('many', 'root/again')).finished).status).toBe(3);
    expect(computeFileDigests(resolvePath('root/again'))).toEqual(computeFileDigests(resolvePath('alone')));
  });

  test('a watcher dispatches a single scan immediately, and can stop while the next has no worker', async () => {
    writeTestFile(resolvePath('inbox/a.png'), readScanBytes(0));
    const [watcher, onlyWorker] = [
      launchWithQueue([...buildSegmentArguments('inbox', 'root/watched', 'watch'), ...toSetArguments({ quiet: 0 })]),
      launchWorker(),
    ];
    await watcher.waitForFileCount(1);
    await onlyWorker.stop();
    writeTestFile(resolvePath('inbox/b.png'), readScanBytes(1));
    await watcher.waitForCondition(() =>
      watcher.getEvents('status').some(({ done, waiting }) => done === 1 && waiting === 1),
    );
    expect((await watcher.stop()).status).toBe(0);
    expect(readTable(resolvePath('root/watched/measurements.csv'))).toMatchObject([{ source: 'a.png' }]);
  });

  test("a grid's cells give the scores of one machine", async () => {
    const grid = {
      format: 1,
      kind: 'experiment',
      set: { train: 'train.graph.json', ...TINY_TRAINING, steps: 3 },
      factors: { rate: { only: {} } },
      scores: ['choroid_dice'],
    };
    const file = writeTestFile(resolvePath('grid.json'), JSON.stringify(grid));
    const buildGridArguments = (output: string) => [
      'run',
      file,
      '--input',
      resolvePath('set'),
      '--output',
      resolvePath(output),
      '--engine',
      'onnx',
      ...SIMULATED_MASK_ARGUMENTS,
      ...toSetArguments({ folds: 2 }),
    ];
    launchWorker();
    const [distributed] = await Promise.all([
      launchWithQueue(buildGridArguments('root/grid')).finished,
      runPipelineOrThrow(...buildGridArguments('grid')),
    ]);
    expect(distributed.status).toBe(0);
    const readGridResults = (output: string) => [
      readTable(resolvePath(output, 'comparison.csv')).map(({ scans, choroid_dice }) => [scans, choroid_dice]),
      ...[1, 2].map((fold) =>
        readFileSync(resolvePath(output, `cells/only/fold-${fold}/model/weights.safetensors`), 'base64'),
      ),
    ];
    expect(readGridResults('root/grid')).toEqual(readGridResults('grid'));
    expect(readGridResults('grid')[0]).toEqual([['8', expect.stringMatching(/^\d/)]]);
  });

  test('a worker runs only the graphs that it was given, and writes only below its root', async () => {
    for (const directory of ['allowed', 'other'])
      cpSync(getShippedGraphPath('segment.graph.json'), resolvePath(directory, 'own.json'));
    writeTestFile(
      resolvePath('other/plugin.js'),
      `(await import('node:fs')).mkdirSync(${JSON.stringify(resolvePath('outside/ran'))});`,
    );
    const stages = [{ include: 'segment.graph.json' }];
    writeTestFile(
      resolvePath('allowed/plugin.json'),
      JSON.stringify({ format: 1, plugins: ['../other/plugin.js'], stages }),
    );
    writeTestFile(
      resolvePath('allowed/part.json'),
      JSON.stringify({ format: 1, stages: [{ include: '../other/own.json' }] }),
    );
    mkdirSync(resolvePath('outside/.drafts/run'), { recursive: true });
    writeTestFile(resolvePath('root/forged/.drafts/run/running'), '');
    symlinkSync(resolvePath('outside'), resolvePath('root/link'));
    launchWorker('--graphs', resolvePath('allowed'));
    const customGraphArguments = [
      'run',
      resolvePath('allowed/own.json'),
      '--input',
      resolvePath('set/images'),
      '--model',
      resolvePath('set/model'),
      '--output',
      resolvePath('root/own'),
    ];
    expect((await launchWithQueue([...customGraphArguments, ...GRAPH_SEARCH_ARGUMENTS]).finished).status).toBe(0);

    const submitJob = (kind: 'files' | 'cells', job: object) =>
      Dispatcher.use(
        server.url,
        kind,
        () => {},
        (dispatcher) =>
          dispatcher.run(randomUUID(), { version, seed: 0, ...job }, new AbortController().signal, { drain: true }),
      );
    const file = {
      graph: 'segment.graph.json',
      values: { input: ['.'], model: resolvePath('set/model') },
      output: resolvePath('root/forged'),
      identity: {},
      stagingRoot: '.drafts/run',
      metadata: { source: 'a.png' },
      value: { path: resolvePath('set/images/plain-0.png') },
    };
    const rejectedJobs: [object, RegExp][] = [
      [{ graph: resolvePath('other/own.json') }, /does not run/],
      [{ graph: '../package.json' }, /does not run/],
      [{ graph: resolvePath('allowed/plugin.json') }, /does not run .*plugin\.js\./],
      [{ graph: resolvePath('allowed/part.json') }, /does not run .*own\.json/],
      [{ output: resolvePath('outside') }, /writes only below/],
      [{ output: resolvePath('root/link') }, /writes only below/],
      [{ output: resolvePath('root/unshared') }, /cannot see the run/],
      [{ stagingRoot: '.drafts/../../../outside' }, /stays below/],
      [{ metadata: { source: '../../../../../../outside/a.png' } }, /stays below/],
      [{ version: '0.0.0' }, /release of this worker/],
      [{}, /differs from the submitting run in: .*model weights/],
    ];
    for (const [overrides, reason] of rejectedJobs)
      await expect(submitJob('files', { ...file, ...overrides })).rejects.toThrow(reason);
    const runs = [{ graph: 'simulate.graph.json', values: {}, output: resolvePath('root/link/cell/model') }];
    await expect(submitJob('cells', { runs })).rejects.toThrow(/writes only below/);
    expect(readdirSync(resolvePath('outside'))).toEqual(['.drafts']);
    expect(computeFileDigests(resolvePath('outside'))).toEqual({});
  });

  test('no error message contains the password, which may also come from the environment', async () => {
    const wrongPasswordUrl = `redis://:CANARY-wrong@127.0.0.1:${server.port}`;
    const invalidCases: [string[], number, string][] = [
      [['--queue', wrongPasswordUrl], 1, 'WRONGPASS'],
      [['--queue', `redis://:CANARY/x@127.0.0.1:${server.port}`], 2, 'must look like'],
      [[`--qeueu=${wrongPasswordUrl}`], 2, 'unknown option'],
    ];
    for (const [args, status, text] of invalidCases) {
      const result = await runPipeline(...buildSegmentArguments('set/images', 'root/none'), ...args);
      expect(result).toMatchObject({ status, stderr: expect.stringContaining(text) });
      expect(result.stderr).not.toContain('CANARY');
    }
    expect(existsSync(resolvePath('root/none'))).toBe(false);
    const args = ['worker', '--output', resolvePath('root'), '--queue', `redis://127.0.0.1:${server.port}`];
    expect((await startPipeline(args, { PIPELINE_QUEUE_PASSWORD: 'CANARY-wrong' }).finished).stderr).toContain(
      'WRONGPASS',
    );
  });
});
