import { expect, test } from 'vitest';
import { observed } from './catalog.ts';
import { createRange, createStage, getCollectedNumbers, runStages } from './run-stages.ts';

const createFaultyStages = (kind: string, ...rest: object[]) => [
  createStage('count', undefined, { to: 30 }),
  createStage('work1', 'count'),
  createStage('work2', 'work1', { fault: { at: 7, kind } }),
  createStage('work3', 'work2'),
  ...(rest.length > 0 ? rest : [createStage('keep', 'work3')]),
];

test('a failed input reaches the sink in order, and the other inputs continue', async () => {
  expect(await runStages(createFaultyStages('input'))).toEqual({ failures: 1, stopped: false });
  expect(observed.items[7]).toMatchObject({ key: 'item-7', failure: { stage: 'work2', message: 'Unreadable.' } });
  expect(getCollectedNumbers()).toHaveLength(29);
});

test('a worker that dies names its stage and item, and is replaced', async () => {
  await runStages(createFaultyStages('exit'), { workers: 1 });
  expect(observed.items[7]).toMatchObject({
    key: 'item-7',
    failure: { message: expect.stringMatching(/died in stage "work2".*9/) },
  });
  expect(getCollectedNumbers()).toHaveLength(29);
});

test.each([1, 2])(
  'with pipelined tasks on %i workers, a crash loses neither the previous task nor the next',
  async (workers) => {
    const stages = [
      createStage('count', undefined, { to: 400 }),
      createStage('work1', 'count', { fault: { at: 300, kind: 'exit' } }),
      createStage('work2', 'work1', { fault: { at: 302, kind: 'exit' } }),
      createStage('keep', 'work2'),
    ];
    await runStages(stages, { workers });
    expect(getCollectedNumbers()).toEqual(createRange(400).filter((n) => n !== 300 && n !== 302));
  },
);

test.each([1, 2])('when none of %i workers can start, the run ends with the cause', async (workers) => {
  const brokenCatalogUrl = 'data:text/javascript,throw new Error("A library is missing.")';
  await expect(runStages(createFaultyStages('input'), { workers, catalogUrl: brokenCatalogUrl })).rejects.toThrow(
    'No worker can start: A library is missing.',
  );
  expect(observed.items).toEqual([]);
});

test('a result that cannot be cloned stops the run with the reason', async () => {
  const work = createStage('work', 'count', { fault: { at: 7, kind: 'function' } });
  await expect(
    runStages([createStage('count', undefined, { to: 30 }), work, createStage('keep', 'work')]),
  ).rejects.toThrow(/"work" failed on item-\d: Items must be plain data: method/);
});

test('a failure that nothing records stops the run', async () => {
  const stages = createFaultyStages('input', createStage('sum', 'work3'), createStage('keep-total', 'sum'));
  await expect(runStages(stages)).rejects.toThrow('Stage "work2" failed on item-7: Unreadable.');
  expect(getCollectedNumbers()).toEqual([]);
});

test('a bug stops the run with its stack, and no other sink treats that as the end of its input', async () => {
  const stages = createFaultyStages(
    'bug',
    createStage('keep1', 'work3'),
    createStage('count2'),
    createStage('keep2', 'count2', { delayMs: 1 }),
  );
  await expect(runStages(stages)).rejects.toThrow(/Stage "work2" failed on item-7: TypeError: Injected bug.\n\s+at /);
  expect(observed).toMatchObject({ finished: 0, closed: 2 });
});
