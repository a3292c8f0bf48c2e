import { setTimeout as sleep } from 'node:timers/promises';
import { lastValueFrom, take, toArray } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { anything, defineMap, defineSource, Pipeline, type Result, type RunEvent } from '../../src/library/index.ts';
import { writeTestFile, readTable, createTempDirectory } from '../support/files.ts';
import { waitUntil } from '../support/running.ts';

const getTempPath = createTempDirectory();
const PLUGIN_URL = new URL('numbers.plugin.ts', import.meta.url);
const createPipeline = () => new Pipeline().use<typeof import('./numbers.plugin.ts')>(PLUGIN_URL);

async function collectValues<T>(results: AsyncIterable<Result<T>>): Promise<T[]> {
  const values: T[] = [];
  for await (const result of results) if ('value' in result) values.push(result.value);
  return values;
}
const collectNumbers = async (results: AsyncIterable<Result<{ n: number }>>) =>
  (await collectValues(results)).map(({ n }) => n);

test("a plugin's stages of every kind run, the per-item ones in the pool", async () => {
  const pipeline = createPipeline();
  const squares = pipeline.add('square', { from: pipeline.add('count', { options: { to: 4 } }) });
  const values = await collectValues(
    pipeline.results(pipeline.add('total', { from: pipeline.add('twice', { from: squares }) })),
  );
  expect(values.map(({ n }) => n)).toEqual([0, 0, 1, 2, 6, 10, 19, 28]);
  const secondPipeline = createPipeline();
  const pooledValues = await collectValues(
    secondPipeline.results(secondPipeline.add('square', { from: secondPipeline.add('count', { options: { to: 4 } }) })),
  );
  expect(pooledValues).toHaveLength(4);
  // The main thread has the id 0.
  for (const { thread } of pooledValues) expect(thread).toBeGreaterThan(0);
});

test('a slow consumer applies backpressure to the source, and leaving the loop ends the run', async () => {
  const pipeline = createPipeline();
  let processedCount = 0;
  const counter = defineMap({
    summary: '',
    options: z.strictObject({}),
    input: anything,
    output: anything,
    run: (value) => (processedCount++, value),
  });
  const counted = pipeline.add(counter, { from: pipeline.add('count', {}), buffer: { items: 3 } });
  for await (const { key } of pipeline.results(counted)) {
    await sleep(20);
    if (key === 'item-5') break;
  }
  const countAtExit = processedCount;
  await sleep(50);
  expect(countAtExit).toBeGreaterThanOrEqual(6);
  expect(countAtExit).toBeLessThanOrEqual(10);
  expect(processedCount).toBe(countAtExit);
});

test('an Observable emits the results, the failures and the end event', async () => {
  const pipeline = createPipeline();
  const squares = pipeline.add('square', { from: pipeline.add('count', { options: { from: 12, to: 15 } }) });
  expect(await lastValueFrom(pipeline.observe({}, squares).pipe(toArray()))).toMatchObject([
    { kind: 'result', result: { value: { n: 144 } } },
    { kind: 'result', result: { key: 'item-13', failure: { message: 'The input 13 is invalid.' } } },
    { kind: 'result', result: { value: { n: 196 } } },
    { kind: 'end', failures: 1, stopped: false },
  ]);
});

test('unsubscribing stops the run', async () => {
  let isSourceClosed = false;
  const infiniteSource = defineSource({
    summary: '',
    options: z.strictObject({}),
    output: anything,
    *run() {
      try {
        for (let index = 0; ; index++) yield { key: `item-${index}`, epoch: 0, value: index };
      } finally {
        isSourceClosed = true;
      }
    },
  });
  const pipeline = new Pipeline();
  const events = pipeline.observe({}, pipeline.add(infiniteSource, {}));
  expect(await lastValueFrom(events.pipe(take(3), toArray()))).toHaveLength(3);
  await waitUntil(() => expect(isSourceClosed).toBe(true));
});

test('a signal stops a run', async () => {
  const pipeline = createPipeline();
  const events = pipeline.observe({ signal: AbortSignal.timeout(100) }, pipeline.add('count', {}));
  expect(await lastValueFrom(events)).toEqual({ kind: 'end', failures: 0, stopped: true });
});

test('an invalid graph, or a failing stage, rejects the loop', async () => {
  const pipeline = createPipeline();
  await expect(collectValues(pipeline.results(pipeline.add('count', { options: { to: 0.5 } })))).rejects.toThrow(
    '$.stages[0].options.to',
  );
  const secondPipeline = createPipeline();
  const squares = secondPipeline.add('square', { from: secondPipeline.add('count', {}) });
  await expect(collectValues(secondPipeline.results(secondPipeline.add('total', { from: squares })))).rejects.toThrow(
    'Stage "square" failed on item-13: The input 13 is invalid.',
  );
});

test('a shipped graph is loaded and observed, and a later run without the observer reuses its output directory', async () => {
  const simulate = await Pipeline.load('simulate.graph.json', { count: 2 });
  await simulate.run({ output: getTempPath('$scans') });
  const segment = await Pipeline.load('segment.graph.json', {
    input: [getTempPath('$scans', 'images')],
    scale: '17.19,3.87',
  });
  const rows = await collectValues(segment.results('measure', { output: getTempPath('results'), engine: 'onnx' }));
  expect(rows).toMatchObject([{ frames: [{ status: 'ok' }] }, { frames: [{ status: 'ok' }] }]);
  expect(await segment.run({ output: getTempPath('results'), engine: 'onnx' })).toEqual({
    failures: 0,
    stopped: false,
  });
  expect(readTable(getTempPath('results/measurements.csv'))).toHaveLength(2);
});

describe('the general stages', () => {
  test.each(['files', 'frames'])(
    'a file that a filter drops after "%s" is listed in skipped.csv',
    async (filteredStage) => {
      await (
        await Pipeline.load('simulate.graph.json', { count: 2, width: 64, height: 64 })
      ).run({ output: getTempPath(filteredStage) });
      const pipeline = new Pipeline();
      const options = { where: { source: '.*0.png' } };
      const files = pipeline.add('find-scans', { options: { paths: getTempPath(filteredStage, 'images') } });
      const frames = pipeline.add('frames', {
        from: filteredStage === 'files' ? pipeline.add('filter', { from: files, options }) : files,
      });
      const scan = pipeline.add('read', {
        from: filteredStage === 'frames' ? pipeline.add('filter', { from: frames, options }) : frames,
      });
      const stagedFrames = pipeline.add('write-scan', {
        from: { scan, segmentation: pipeline.add('baseline', { from: scan }) },
      });
      pipeline.add('write-tables', {
        from: pipeline.add('measure', { from: pipeline.add('gather', { from: stagedFrames }) }),
      });
      await pipeline.run({ output: getTempPath(filteredStage, 'results') });
      expect(readTable(getTempPath(filteredStage, 'results/measurements.csv'))).toMatchObject([
        { source: 'simulated-0.png' },
      ]);
      expect(readTable(getTempPath(filteredStage, 'results/skipped.csv'))).toEqual([
        { source: 'simulated-1.png', reason: 'A stage of the graph dropped it.' },
      ]);
    },
  );

  test('take stops an infinite source, and an option that starts with $ is a literal string', async () => {
    const pipeline = createPipeline();
    const first = pipeline.add('take', {
      from: pipeline.add('count', { options: { group: '$a' } }),
      options: { count: 2 },
    });
    expect(await collectValues(pipeline.results(first))).toEqual([
      { n: 0, group: '$a' },
      { n: 1, group: '$a' },
    ]);
  });

  test('mix follows its weights until an input ends', async () => {
    const pipeline = createPipeline();
    const from = {
      a: pipeline.add('count', { options: { to: 6 } }),
      b: pipeline.add('count', { options: { from: 100, to: 104 } }),
    };
    const mixed = pipeline.add('mix', { from, options: { weights: { a: 3 } } });
    expect(await collectNumbers(pipeline.results(mixed))).toEqual([0, 1, 100, 2, 3, 4, 101, 5, 102, 103]);
  });

  test.each([
    [{ where: { group: 'b' } }, [10, 11]],
    [{ where: { group: 'b', key: '.*1' }, drop: true }, [0, 1, 2, 10]],
    [{ where: { eye: '', key: 'item-1' } }, [1]],
  ])('filter with %j', async (options, expected) => {
    const pipeline = createPipeline();
    const from = [
      pipeline.add('count', { options: { to: 3, group: 'ab' } }),
      pipeline.add('count', { options: { from: 10, to: 12, group: 'b' } }),
    ];
    expect(await collectNumbers(pipeline.results(pipeline.add('filter', { from, options })))).toEqual(expected);
  });
});

test('the profile names the slow stage, and shows the source waiting for it', async () => {
  const pipeline = createPipeline();
  const quick = pipeline.add('square', { id: 'quick', from: pipeline.add('count', { options: { from: 20, to: 60 } }) });
  const events: RunEvent[] = [];
  const slow = pipeline.add('square', { id: 'slow', from: quick, options: { ms: 30 } });
  await collectValues(pipeline.results(slow, { profile: true, workers: 2, report: (event) => events.push(event) }));
  const [{ bottleneck, stages }] = events.filter((event) => event.kind === 'profile') as [
    Extract<RunEvent, { kind: 'profile' }>,
  ];
  expect(bottleneck).toBe('slow');
  expect(stages.map(({ id, items }) => `${id} ${items}`)).toEqual(['count 40', 'quick 40', 'slow 40', 'observer 40']);
  expect(stages[2]!.working).toBeGreaterThan(1.1);
  expect(stages[0]!.waitingForRoom).toBeGreaterThan(0.2);
});

describe('includes', () => {
  const writeGraph = (name: string, graph: object) =>
    writeTestFile(getTempPath(name), JSON.stringify({ format: 1, ...graph }));
  writeGraph('parts/squares.json', {
    plugins: [PLUGIN_URL.href],
    parameters: { ms: { type: 'number', default: 0 }, count: { type: 'number', default: 2 } },
    stages: [
      { id: 'square', type: 'square', from: 'numbers', options: { ms: '$ms' } },
      { id: 'first', type: 'take', from: 'square', options: { count: '$count' } },
    ],
  });
  const buildGraphWithIncludes = (...includes: object[]) => ({
    stages: [{ id: 'numbers', type: 'count', options: { from: 2 } }, ...includes],
  });
  const squaresInclude = { include: 'parts/squares.json' };

  test('add their stages, parameters and plugins, and can be repeated', async () => {
    const file = writeGraph(
      'twice.json',
      buildGraphWithIncludes(squaresInclude, {
        ...squaresInclude,
        prefix: 'again-',
        from: { numbers: 'first' },
        set: { count: 3 },
      }),
    );
    expect(await collectNumbers((await Pipeline.load(file)).results('again-first') as never)).toEqual([16, 81]);
    expect(await collectNumbers((await Pipeline.load(file, { count: 9 })).results('again-first') as never)).toEqual([
      16, 81, 256,
    ]);
  });

  test.each([
    [
      { ...squaresInclude, set: { ms: 'slow' } },
      '$.stages[1], in parts/squares.json: $.stages[0].options.ms: Found "slow"',
    ],
    [{ ...squaresInclude, set: { cuont: 1 } }, 'has no parameter "cuont". Did you mean "count"?'],
    [{ include: 'absent.json' }, '$.stages[1].include: There is no file absent.json.'],
    [{ include: 'wrong.json' }, 'wrong.json includes itself.'],
  ])('%j is rejected, with its JSON path', async (include, message) => {
    await expect(
      (await Pipeline.load(writeGraph('wrong.json', buildGraphWithIncludes(include)))).run(),
    ).rejects.toThrow(message);
  });
});
