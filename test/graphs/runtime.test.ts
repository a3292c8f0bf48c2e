import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { planGraph } from '../../src/graphs/plan.ts';
import type { RunSettings } from '../../src/graphs/run.ts';
import { observed } from './catalog.ts';
import {
  checkStages,
  createRange,
  createStage,
  getCollectedNumbers,
  getCollectedValues,
  runStages,
} from './run-stages.ts';

const MEGABYTE = 2 ** 20;

describe('order', () => {
  test('results keep their order when later items finish first, on more than one thread', async () => {
    await runStages(
      [
        createStage('count', undefined, { to: 60 }),
        createStage('work', 'count', { times: 2, maxDelayMs: 20 }),
        createStage('keep', 'work'),
      ],
      { workers: 3 },
    );
    expect(getCollectedNumbers()).toEqual(createRange(60).map((n) => 2 * n));
    expect(new Set(getCollectedValues().map(({ trace }) => trace![0])).size).toBeGreaterThan(1);
  });

  test('a join never mispairs when its branches drop different items', async () => {
    await runStages([
      createStage('count', undefined, { to: 50 }),
      createStage('work1', 'count', { dropEvery: 3, maxDelayMs: 2 }),
      createStage('work2', 'count', { dropEvery: 5, times: 10 }),
      createStage('pair', { left: 'work1', right: 'work2' }),
      createStage('keep', 'pair'),
    ]);
    expect(getCollectedValues().map(({ trace }) => trace)).toEqual(
      createRange(50)
        .filter((n) => n % 3 && n % 5)
        .map((n) => [n, 10 * n]),
    );
  });

  test('a list of upstream stages is read sequentially', async () => {
    await runStages([
      createStage('count1', undefined, { from: 100, to: 130 }),
      createStage('count2', undefined, { to: 30 }),
      createStage('keep', ['count2', 'count1']),
    ]);
    expect(getCollectedNumbers()).toEqual([...createRange(30), ...createRange(30).map((n) => n + 100)]);
  });

  test('many thousands of items that are ready at once all arrive', async () => {
    await runStages([
      createStage('count', undefined, { to: 30_000 }, { buffer: { items: 20_000 } }),
      createStage('sum', 'count'),
      createStage('keep-total', 'sum'),
    ]);
    expect(getCollectedNumbers()).toEqual([(30_000 * 29_999) / 2]);
  });

  test('no choice of windows stalls a diamond', async () => {
    const buffer = fc.record({ items: fc.integer({ min: 1, max: 4 }), megabytes: fc.constantFrom(0.0001, 1) });
    const property = fc.asyncProperty(fc.array(buffer, { minLength: 6, maxLength: 6 }), async (buffers) => {
      const stages = [
        createStage('count', undefined, { to: 12, bytes: 4096 }),
        createStage('work1', 'count', { dropEvery: 4 }),
        createStage('work2', 'work1', { times: 3 }),
        createStage('pair1', { left: 'count', right: 'work2' }),
        createStage('pair2', { left: 'pair1', right: 'work2' }),
        createStage('repeat', 'pair2', { times: 2 }),
      ];
      await runStages(
        [...stages.map((entry, index) => ({ ...entry, buffer: buffers[index] })), createStage('keep', 'repeat')],
        {
          workers: 1,
        },
      );
      expect(getCollectedNumbers()).toEqual(createRange(12).flatMap((n) => (n % 4 ? [n, n] : [])));
    });
    await fc.assert(property, { seed: 1, numRuns: 8 });
  });
});

describe('backpressure', () => {
  test('a slow sink throttles the source', async () => {
    await runStages([
      createStage('count', undefined, { to: 200 }),
      createStage('work', 'count'),
      createStage('keep', 'work', { delayMs: 2 }),
    ]);
    expect(getCollectedNumbers()).toHaveLength(200);
    expect(observed.maxBacklog).toBe(16);
  });

  test('bytes bound the window, also where a stage makes items larger', async () => {
    const source = createStage('count', undefined, { to: 40 }, { buffer: { items: 1 } });
    const grow = createStage('work', 'count', { outputBytes: MEGABYTE }, { buffer: { items: 100, megabytes: 3 } });
    await runStages([source, grow, createStage('keep', 'work', { delayMs: 10 })]);
    expect(observed.maxBacklog).toBe(4);
  });

  test('the slowest branch limits the source', async () => {
    await runStages([
      createStage('count', undefined, { to: 100 }),
      createStage('keep1', 'count'),
      createStage('keep2', 'count', { delayMs: 1 }),
    ]);
    expect(getCollectedNumbers()).toHaveLength(200);
    expect(observed.maxBacklog).toBe(8);
  });

  test('an endless expansion is lazy, and is closed when its consumer stops reading', async () => {
    await runStages([
      createStage('count'),
      createStage('repeat', 'count', { times: 1e9 }),
      createStage('work', 'repeat'),
      createStage('keep', 'work', { take: 50 }),
    ]);
    expect(observed.produced).toBeLessThanOrEqual(50 + 3 * 8);
    expect(observed.closed).toBe(1);
  });

  test('a branch that ends early does not block the others', async () => {
    await runStages([
      createStage('count', undefined, { to: 100 }),
      createStage('work', 'count'),
      createStage('keep1', 'work', { take: 2 }),
      createStage('keep2', 'count'),
    ]);
    expect(getCollectedNumbers()).toHaveLength(102);
  });
});

describe('planning', () => {
  const planUnitIds = async (stages: object[]) =>
    planGraph((await checkStages(stages)).nodes, 2).map(({ nodes }) => nodes.map(({ id }) => id).join('+'));

  test('neighbouring pool stages are one task on one thread', async () => {
    const stages = [
      createStage('count', undefined, { to: 20 }),
      createStage('work1', 'count', { maxDelayMs: 4 }),
      createStage('work2', 'work1'),
      createStage('keep', 'work2'),
    ];
    expect(await planUnitIds(stages)).toEqual(['count', 'work1+work2', 'keep']);
    await runStages(stages);
    for (const { trace } of getCollectedValues()) expect(trace![0]).toBe(trace![1]);
  });

  test('forks and caches end a chain', async () => {
    const stages = [
      createStage('count'),
      createStage('work1', 'count'),
      createStage('cache', 'work1'),
      createStage('work2', 'cache'),
      createStage('work3', 'work2'),
    ];
    expect(await planUnitIds([...stages, createStage('keep1', 'work3'), createStage('keep2', 'work2')])).toEqual([
      'count',
      'work1+cache',
      'work2',
      'work3',
      'keep1',
      'keep2',
    ]);
  });

  test.each(['draw', 'count'])(
    'a cache after %s, which would save no work or fix a random result, is rejected',
    async (from) => {
      const stages = [
        createStage('count'),
        ...(from === 'draw' ? [createStage('draw', 'count')] : []),
        createStage('cache', from),
        createStage('keep', 'cache'),
      ];
      await expect(checkStages(stages)).rejects.toThrow('A cache must be the only consumer of a pool stage');
    },
  );

  test('a cached stage computes each value once', async () => {
    await runStages([
      createStage('count', undefined, { to: 5 }),
      createStage('repeat', 'count', { times: 20 }),
      createStage('stamp', 'repeat'),
      createStage('cache', 'stamp', { megabytes: 3 }),
      createStage('keep', 'cache'),
    ]);
    expect(getCollectedNumbers()).toHaveLength(100);
    expect(new Set(getCollectedValues().map(({ trace }) => trace![0])).size).toBe(5);
  });
});

test('random numbers depend on the seed, stage, epoch and key, and not on the worker count', async () => {
  const stages = [
    createStage('count', undefined, { to: 10 }),
    createStage('repeat', 'count', { times: 2 }),
    createStage('draw1', 'repeat'),
    createStage('draw2', 'draw1'),
    createStage('keep', 'draw2'),
  ];
  const collectRandomNumbers = async (settings: Partial<RunSettings>) =>
    runStages(stages, settings).then(() => getCollectedValues().flatMap(({ trace }) => trace!));
  const singleWorkerNumbers = await collectRandomNumbers({ workers: 1 });
  expect(await collectRandomNumbers({ workers: 3 })).toEqual(singleWorkerNumbers);
  expect(new Set([...singleWorkerNumbers, ...(await collectRandomNumbers({ seed: 1 }))]).size).toBe(80);
});

test('a thread runs one task at a time, even when tasks are pipelined', async () => {
  await runStages(
    [
      createStage('count', undefined, { to: 300 }),
      createStage('concurrency', 'count'),
      createStage('keep', 'concurrency'),
    ],
    { workers: 1 },
  );
  expect(getCollectedNumbers()).toEqual(createRange(300).fill(1));
});

test('stopping drains the graph: every item that was produced reaches the sink', async () => {
  const controller = new AbortController();
  const running = runStages(
    [createStage('count'), createStage('work', 'count', { maxDelayMs: 4 }), createStage('keep', 'work')],
    {
      stopping: controller.signal,
    },
  );
  await vi.waitFor(() => expect(observed.items.length).toBeGreaterThan(10), 20_000);
  controller.abort();
  expect(await running).toEqual({ failures: 0, stopped: true });
  expect(getCollectedNumbers()).toEqual(createRange(observed.produced));
  expect(observed.finished).toBe(1);
});
