// The reference is the standard ONNX lowering, which ops.test.ts verifies against TensorFlow.js.
import * as tf from '@tensorflow/tfjs-core';
import ort from 'onnxruntime-node';
import { describe, expect, test } from 'vitest';
import { TARGETS } from '../../src/choroid/labels.ts';
import { buildNetwork, networkSchema } from '../../src/models/architectures/index.ts';
import { traceInference } from '../../src/models/inference/programs.ts';
import { initializeWeights, getWeightValues, collectWeightSpecs } from '../../src/nn/weights.ts';
import { Random } from '../../src/util/random.ts';
import { detectBlockSize } from '../../src/tensor/onnx/blocked/detect-block-size.ts';
import { benefitsFromBlockedLayout } from '../../src/tensor/onnx/blocked/inference.ts';
import { shouldUseWinograd } from '../../src/tensor/onnx/blocked/winograd.ts';
import { getDeclaredShape, toOnnx } from '../../src/tensor/onnx/to-onnx.ts';
import { countElements, type ConvGeometry, type Program, type Shape } from '../../src/tensor/program.ts';
import { traceProgram } from '../../src/tensor/trace.ts';
import { computeRelativeError } from '../support/engines.ts';

async function runModel(model: Uint8Array, feeds = {}) {
  const session = await ort.InferenceSession.create(model, { logSeverityLevel: 4 });
  return Object.values(await session.run(feeds).finally(() => session.release())).map(
    ({ data }) => data as Float32Array,
  );
}

const blockSize = await detectBlockSize(async (model) => (await runModel(model))[0]![0]);
const random = new Random('blocks');
const sampleValues = (shape: Shape) => Float32Array.from({ length: countElements(shape) }, () => random.within(1));

async function computeMaxError(
  program: Program,
  state: Float32Array[] = program.state.map(sampleValues),
): Promise<number> {
  const { shape, type } = program.feeds[0]!;
  const values =
    type === 'uint8' ? Uint8Array.from(sampleValues(shape), (value) => 128 + 127 * value) : sampleValues(shape);
  const feeds = { feed0: new ort.Tensor(type, values, getDeclaredShape(shape)) };
  const [blocked, standard] = [
    await runModel(toOnnx(program, state, 'cpu', blockSize), feeds),
    await runModel(toOnnx(program, state, 'cpu'), feeds),
  ];
  return Math.max(...standard.map((expected, index) => computeRelativeError(blocked[index]!, expected)));
}

const traceImageProgram = (image: Shape, state: Shape[], compute: (...tensors: tf.Tensor4D[]) => tf.Tensor[]) =>
  traceProgram({ state, feeds: [{ shape: image, type: 'float32' }] }, (feeds, weights) => ({
    results: compute(...([...feeds, ...weights] as tf.Tensor4D[])),
  }));

describe.runIf(blockSize)('blocked layout', () => {
  test.each([
    { image: [1, 32, 64, 96], columns: 3, dilation: 1, pad: 'same' },
    { image: [3, 29, 50, 100], columns: 3, dilation: 1, pad: 'same' },
    { image: [2, 41, 70, 90], columns: 3, dilation: 3, pad: 'same' },
    { image: [1, 7, 400, 128], columns: 5, dilation: 1, pad: 'same' },
    { image: [2, 35, 60, 128], columns: 2, dilation: 2, pad: 'valid' },
  ] as const)("Winograd's convolution of $image, dilated by $dilation", async ({ image, columns, dilation, pad }) => {
    const program = traceImageProgram(
      image,
      [[3, columns, image[3], 120], [120], [1, 1, 120, 5]],
      (x, filter, bias, head) => {
        const y = tf.relu(tf.add<tf.Tensor4D>(tf.conv2d(x, filter, 1, pad, 'NHWC', dilation), bias));
        return [y, tf.conv2d(y, head, 1, 'same')];
      },
    );
    const { attributes, shape } = program.nodes.find(({ op }) => op === 'conv')!;
    expect(shouldUseWinograd(program.state[0]!, attributes as ConvGeometry, shape)).toBe(true);
    expect(await computeMaxError(program)).toBeLessThan(1e-4);
  });

  test('two convolutions of any geometry match the standard lowering', async () => {
    for (let iteration = 0; iteration < 60; iteration++) {
      const channels = Array.from({ length: 3 }, () => [1, 3, 8, 16, 20, 33][random.below(6)]!);
      const image = [1 + random.below(2), 1 + random.below(12), 1 + random.below(40), channels[0]!];
      const filters = [0, 1].map((index) => [
        1 + random.below(5),
        1 + random.below(5),
        channels[index]!,
        channels[index + 1]!,
      ]);
      const applyConvolution = (x: tf.Tensor4D, filter: tf.Tensor4D) => {
        const [spacing, isStrided] = [
          [1 + random.below(3), 1 + random.below(3)] as [number, number],
          random.chance(0.5),
        ];
        return tf.conv2d(x, filter, isStrided ? spacing : 1, 'same', 'NHWC', isStrided ? 1 : spacing);
      };
      const program = traceImageProgram(image, filters, (x, a, b) => [applyConvolution(applyConvolution(x, a), b)]);
      expect(await computeMaxError(program), JSON.stringify(program)).toBeLessThan(1e-5);
    }
  });

  test('channel slices of any size can be concatenated, scaled, pooled, shared and added', async () => {
    const state = [[3, 3, 3, 20], [2, 2, 3, 7], [27], [27], [3, 3, 27, 144], [1, 1, 27, 144]];
    const program = traceImageProgram([2, 12, 18, 3], state, (x, a, b, scale, shift, c, d) => {
      const first = tf.conv2d(x, a, 1, 'same');
      const joined = tf.concat([first, tf.relu(tf.conv2d(x, b, 1, 'same'))], 3);
      const scaled = tf.relu(tf.mul<tf.Tensor4D>(tf.add(joined, shift), scale));
      const sum = tf.add<tf.Tensor4D>(
        tf.conv2d(scaled, c, 2, 'same'),
        tf.conv2d(tf.avgPool(joined, 2, 2, 'valid'), d, 1, 'same'),
      );
      const doubled = tf.image.resizeNearestNeighbor(tf.maxPool(scaled, 2, 2, 'valid'), [12, 18]);
      return [tf.depthToSpace(sum, 3), tf.depthToSpace(sum, 2), tf.add(joined, shift), tf.mul(first, first), doubled];
    });
    expect(benefitsFromBlockedLayout(program)).toBe(false);
    expect(await computeMaxError(program)).toBeLessThan(1e-5);
  });

  test.each(['choroidnet', 'resunet', 'unet-plus-plus', 'unet-scse'])(
    '%s matches the standard lowering',
    async (name) => {
      const network = buildNetwork(networkSchema.parse(name), TARGETS);
      const specs = collectWeightSpecs(network);
      const program = traceInference(
        network,
        specs,
        name.endsWith('scse') ? [1, 512, 1536, 1] : [1, 200, 256, 1],
        'float32',
      );
      // Initial biases and statistics are 0 or 1, which would hide errors in folding them.
      const state = getWeightValues(specs, initializeWeights(specs, random)).map((values, index) =>
        specs[index]!.shape.length === 1 ? values.map((value) => value + random.within(0.1)) : values,
      );
      expect(benefitsFromBlockedLayout(program)).toBe(true);
      expect(await computeMaxError(program, state)).toBeLessThan(2e-4);
    },
  );
});
