import '@tensorflow/tfjs-backend-cpu';
import * as tf from '@tensorflow/tfjs-core';
import ort from 'onnxruntime-node';
import { expect, test } from 'vitest';
import { Random } from '../../src/util/random.ts';
import { countElements } from '../../src/tensor/program.ts';
import { traceProgram } from '../../src/tensor/trace.ts';
import { detectBlockSize } from '../../src/tensor/onnx/blocked/detect-block-size.ts';
import { GraphWriter } from '../../src/tensor/onnx/graph-writer.ts';
import { createOnnxLowering } from '../../src/tensor/onnx/lowering.ts';
import { openEngine } from '../../src/tensor/open-engine.ts';
import { describeEachEngine, computeRelativeError } from '../support/engines.ts';
import { OP_CASES, type OpCase } from './op-cases.ts';

await tf.setBackend('cpu');

const sampleValues = (shape: number[], random: Random) =>
  Float32Array.from({ length: countElements(shape) }, () => random.within(1));

function computeValueAndGradients({ compute }: OpCase, inputs: tf.Tensor[], dy: tf.Tensor): tf.Tensor[] {
  const { value, grads } = tf.valueAndGrads(compute as (...args: tf.Tensor[]) => tf.Tensor)(inputs, dy);
  return [value, ...grads];
}

function computeLinearGradients({ compute }: OpCase, inputs: tf.Tensor4D[], dy: tf.Tensor): tf.Tensor[] {
  const gradients = inputs.map((input, inputIndex) => {
    const slopes = Array.from({ length: input.size }, (_, index) =>
      tf.tidy(() => {
        const unit = tf.tensor(new Float32Array(input.size).fill(1, index, index + 1), input.shape) as tf.Tensor4D;
        return tf.sum(tf.mul(compute(...inputs.with(inputIndex, unit)), dy)).dataSync()[0]!;
      }),
    );
    return tf.tensor(slopes);
  });
  return [compute(...inputs), ...gradients];
}

/** The expected values come from TensorFlow.js running eagerly, which shares nothing with the tracer or the engines. */
const cases = Object.entries(OP_CASES).map(([name, op]) => {
  const random = new Random(name);
  const inputs = op.shapes.map((shape) => tf.tensor<tf.Rank>(sampleValues(shape, random), shape) as tf.Tensor4D);
  const { shape } = op.compute(...inputs);
  const dy = tf.tensor(sampleValues(shape, random), shape);
  const expected = (op.isLinear ? computeLinearGradients : computeValueAndGradients)(op, inputs, dy).map((tensor) =>
    tensor.dataSync(),
  );
  const feeds = [dy, ...inputs];
  const program = traceProgram(
    { feeds: feeds.map((feed) => ({ shape: feed.shape, type: 'float32' })) },
    ([gradient, ...rest]) => ({
      results: computeValueAndGradients(op, rest, gradient!),
    }),
  );
  return { name, program, expected, feeds: feeds.map((feed) => feed.dataSync<'float32'>()) };
});

test('the cases cover every op', () => {
  const used = new Set(cases.flatMap(({ program }) => program.nodes.map(({ op }) => op)));
  // These two have no counterpart in TensorFlow.js, and are tested through the layers that use them.
  expect([...used, 'scan', 'uniform'].toSorted()).toEqual(
    Object.keys(createOnnxLowering(new GraphWriter())).toSorted(),
  );
});

test.runIf(process.arch === 'x64')('ONNX Runtime has blocked convolutions', async () => {
  const runModel = async (model: Uint8Array) =>
    (await (await ort.InferenceSession.create(model)).run({})).difference!.data[0];
  expect(await detectBlockSize(runModel)).toBeOneOf([8, 16]);
  expect(await detectBlockSize(() => Promise.reject(new Error('No such operator.')))).toBeUndefined();
});

// A program this small uses blocked convolutions only if it updates its state and has enough channels.
test.each(Object.keys(OP_CASES).filter((name) => name.startsWith('conv')))(
  '%s is the same in the blocked layout',
  async (name) => {
    const op = OP_CASES[name]!;
    const [image, filter] = [op.shapes[0]!.with(3, 16), op.shapes[1]!.with(2, 16).with(3, 32)];
    const shapes = [
      op.compute(...[image, filter].map((shape) => tf.zeros<tf.Rank>(shape) as tf.Tensor4D)).shape,
      image,
      filter,
    ];
    const feeds = shapes.map((shape, index) => sampleValues(shape, new Random(name, index)));
    await using engine = await openEngine({ name: 'onnx' });
    async function runProgram(updatesState: boolean) {
      const signature = { state: [[]], feeds: shapes.map((shape) => ({ shape, type: 'float32' as const })) };
      const program = traceProgram(signature, ([dy, ...inputs], [count]) => ({
        results: computeValueAndGradients(op, inputs, dy!),
        updates: updatesState ? [tf.add(count!, 1)] : [],
      }));
      await using loaded = await engine.load(program, [Float32Array.of(0)]);
      return await loaded.run(feeds);
    }
    const [blocked, standard] = [await runProgram(true), await runProgram(false)];
    standard.forEach((values, index) => expect(computeRelativeError(blocked[index]!, values)).toBeLessThan(2e-6));
  },
);

describeEachEngine((getDevice, tolerance) => {
  test.each(cases)('value and gradients of $name', async ({ program, feeds, expected }) => {
    await using loaded = await getDevice().load(program, []);
    const results = await loaded.run(feeds);
    expected.forEach((values, index) =>
      expect(computeRelativeError(results[index]!, values), `result ${index}`).toBeLessThan(tolerance),
    );
  });

  test('bytes are widened, and results narrowed, on the device', async () => {
    const signature = {
      state: [[2]],
      feeds: [{ shape: [1, 2, 3, 1], type: 'uint8' } as const],
      resultType: 'uint8' as const,
    };
    const program = traceProgram(signature, ([x], [factors]) => ({ results: [tf.mul(x!, factors!), tf.sub(255, x!)] }));
    await using loaded = await getDevice().load(program, [Float32Array.of(1, 0.5)]);
    const [scaled, inverted] = await loaded.run([Uint8Array.of(0, 1, 3, 128, 200, 255)]);
    expect([...scaled!]).toEqual([0, 0, 1, 0, 3, 1, 128, 64, 200, 100, 255, 127]);
    expect([...inverted!]).toEqual([255, 254, 252, 127, 55, 0]);
  });

  test('explicit zero padding is included in a max pool', async () => {
    const program = traceProgram({ feeds: [{ shape: [1, 2, 2, 1], type: 'float32' }] }, ([x]) => ({
      results: [
        tf.maxPool(
          tf.pad(x as tf.Tensor4D, [
            [0, 0],
            [0, 1],
            [0, 1],
            [0, 0],
          ]),
          3,
          2,
          'valid',
        ),
      ],
    }));
    const [result] = await (await getDevice().load(program, [])).run([Float32Array.of(-1, -2, -3, -4)]);
    expect([...result!]).toEqual([0]);
  });

  test('runs that are queued together see the state in order', async () => {
    const program = traceProgram({ state: [[]], feeds: [{ shape: [], type: 'float32' }] }, ([digit], [number]) => ({
      updates: [tf.add(tf.mul(number!, 10), digit!)],
      results: [tf.neg(number!)],
    }));
    await using loaded = await getDevice().load(program, [Float32Array.of(1)]);
    const runs = [2, 3, 4].map((digit) => loaded.run([Float32Array.of(digit)]));
    const [state] = await loaded.readState();
    expect((await Promise.all(runs)).map(([before]) => before![0])).toEqual([-1, -12, -123]);
    expect(state![0]).toBe(1234);
  });
});
