import * as tf from '@tensorflow/tfjs-core';
import { expect, test } from 'vitest';
import { dropBlock, dropout } from '../../src/nn/dropout.ts';
import { bidirectionalGru2d } from '../../src/nn/gru.ts';
import { Scope } from '../../src/nn/scope.ts';
import { mean } from '../../src/statistics/descriptive.ts';
import { generateUniformValues } from '../../src/tensor/noise.ts';
import { sampleUniform } from '../../src/tensor/operations.ts';
import { traceProgram } from '../../src/tensor/trace.ts';
import references from '../fixtures/references.json' with { type: 'json' };
import { describeEachEngine, computeRelativeError } from '../support/engines.ts';

const createFloatFeed = (shape: number[]) => ({ shape, type: 'float32' }) as const;
const { gru } = references;
const names = Object.keys(gru.weights) as (keyof typeof gru.weights)[];

function traceGru(direction: 'vertical' | 'horizontal', rows = 5) {
  const getWeightShape = (name: string) =>
    name.endsWith('bias') ? [3] : [name.endsWith('recurrent-matrix') ? 3 : 2, 3];
  const transposeIfHorizontal = (x: tf.Tensor) =>
    (direction === 'vertical' ? x : tf.transpose(x, [0, 2, 1, 3])) as tf.Tensor4D;
  return traceProgram(
    { state: names.map(getWeightShape), feeds: [createFloatFeed([2, rows, 4, 2]), createFloatFeed([2, rows, 4, 6])] },
    ([x, dy], weights) => {
      const scope = new Scope({ get: ({ name }) => weights[names.indexOf(name as never)]!, update() {} });
      const { value, grads } = tf.valueAndGrads(() =>
        transposeIfHorizontal(bidirectionalGru2d(scope, transposeIfHorizontal(x!), direction, 3)),
      )([x!, ...weights], dy as tf.Tensor4D);
      return { results: [value, ...grads] };
    },
  );
}

test('a GRU is recorded as a loop, whatever its length', () => {
  expect(traceGru('vertical', 500).nodes).toHaveLength(traceGru('vertical', 5).nodes.length);
});

describeEachEngine((getDevice, tolerance) => {
  test.each(['vertical', 'horizontal'] as const)(
    'a %s bidirectional GRU and its gradients equal PyTorch',
    async (direction) => {
      await using loadedProgram = await getDevice().load(
        traceGru(direction),
        names.map((name) => Float32Array.from(gru.weights[name])),
      );
      const results = await loadedProgram.run([Float32Array.from(gru.x), Float32Array.from(gru.dy)]);
      [gru.y, gru.dx, ...names.map((name) => gru.gradients[name])].forEach((expected, index) =>
        expect(computeRelativeError(results[index]!, expected), ['y', 'dx', ...names][index]).toBeLessThan(tolerance),
      );
    },
  );

  test("random numbers equal those of the host's hash", async () => {
    await using loadedProgram = await getDevice().load(
      traceProgram({ feeds: [createFloatFeed([])] }, ([key]) => ({
        results: [sampleUniform([3, 50], key!, 2 ** 31 - 5)],
      })),
      [],
    );
    for (const key of [0, 2 ** 24 - 1])
      expect((await loadedProgram.run([Float32Array.of(key)]))[0]).toEqual(
        generateUniformValues(150, key, 2 ** 31 - 5),
      );
  });

  test('dropout and DropBlock drop the configured fraction, preserve the mean, and depend on the step key', async () => {
    const [side, channels] = [40, 16];
    const program = traceProgram({ feeds: [createFloatFeed([])] }, ([stepKey]) => {
      const scope = new Scope({ stepKey, get: () => stepKey!, update() {} });
      const ones = tf.ones<tf.Rank.R4>([4, side, side, channels]);
      return { results: [dropout(scope.at('a'), ones, 0.25), dropBlock(scope.at('b'), ones, { block: 5, keep: 0.9 })] };
    });
    await using loadedProgram = await getDevice().load(program, []);
    const [dropoutValues, dropBlockValues] = (await loadedProgram.run([Float32Array.of(7)])).map((values) => [
      ...values,
    ]) as [number[], number[]];
    const getDroppedFraction = (values: number[]) => mean(values.map((value) => Number(value === 0)));
    expect(getDroppedFraction(dropoutValues)).toBeCloseTo(0.25, 2);
    expect(mean(dropoutValues)).toBeCloseTo(1, 2);
    expect(mean(dropBlockValues)).toBeCloseTo(1, 2);
    expect(Math.abs(getDroppedFraction(dropBlockValues) - 0.095)).toBeLessThan(0.02);

    const formatRow = (rowIndex: number) =>
      Array.from({ length: side }, (_, x) =>
        dropBlockValues[(rowIndex * side + x) * channels] === 0 ? '0' : '.',
      ).join('');
    const runs = Array.from({ length: 4 * side }, (_, rowIndex) => formatRow(rowIndex).match(/0+/g) ?? []).flat();
    expect(Math.min(...runs.map(({ length }) => length))).toBe(5);
    expect([...(await loadedProgram.run([Float32Array.of(7)]))[1]!]).toEqual(dropBlockValues);
    expect([...(await loadedProgram.run([Float32Array.of(8)]))[1]!]).not.toEqual(dropBlockValues);
  });
});
