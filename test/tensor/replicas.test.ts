import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import type { LoadedProgram } from '../../src/tensor/engine.ts';
import { loadReplicated, planReplicas } from '../../src/tensor/replicas.ts';

/** Mock replicas that double their input and reject a negative one. */
function createDoublingReplicas(failingReplicaIndex = -1) {
  const log: string[] = [];
  async function load(replicaIndex: number): Promise<LoadedProgram> {
    if (replicaIndex === failingReplicaIndex) throw new Error('out of memory');
    return {
      async run([feed]) {
        await setImmediate();
        log.push(`run ${replicaIndex}`);
        if (feed![0]! < 0) throw new Error('negative');
        return [Float32Array.of(2 * feed![0]!)];
      },
      readState: async () => [],
      unload: async () => void log.push(`unload ${replicaIndex}`),
    };
  }
  return { log, load };
}

const inputValues = Array.from({ length: 40 }, (_, index) => index);
const runWithValue = async (program: LoadedProgram, value: number) =>
  (await program.run([Float32Array.of(value)]))[0]![0];

test.each([
  [1, 1, 1],
  [2, 2, 1],
  [4, 4, 1],
  [6, 3, 2],
  [16, 4, 4],
  [64, 4, 16],
])('%i cores are divided into %i replicas of %i threads', (coreCount, replicaCount, threadCount) => {
  expect(planReplicas(coreCount)).toEqual({ replicaCount, threadCount });
});

test('a short queue loads no second replica', async () => {
  const { log, load } = createDoublingReplicas();
  const program = await loadReplicated(3, load);
  await Promise.all([runWithValue(program, 1), runWithValue(program, 2)]);
  await program.unload();
  expect(log).toEqual(['run 0', 'run 0', 'unload 0']);
});

test('many runs are distributed over the replicas, each gets its own result, and unloading waits for all', async () => {
  const { log, load } = createDoublingReplicas();
  const program = await loadReplicated(3, load);
  const results = Promise.all(inputValues.map((value) => runWithValue(program, value)));
  await program.unload();
  expect(await results).toEqual(inputValues.map((value) => 2 * value));
  expect(new Set(log.slice(0, 40))).toEqual(new Set(['run 0', 'run 1', 'run 2']));
  expect(log.slice(40).toSorted()).toEqual(['unload 0', 'unload 1', 'unload 2']);
});

test('neither failed runs nor a replica that fails to load block the other runs', async () => {
  const program = await loadReplicated(2, createDoublingReplicas(1).load);
  const outcomes = await Promise.allSettled(inputValues.map((value) => runWithValue(program, value - 10)));
  expect(outcomes.map(({ status }) => status)).toEqual(
    inputValues.map((value) => (value < 10 ? 'rejected' : 'fulfilled')),
  );
  await program.unload();
});
