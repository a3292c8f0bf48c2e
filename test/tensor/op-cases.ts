import * as tf from '@tensorflow/tfjs-core';

export interface OpCase {
  shapes: number[][];
  compute(...inputs: tf.Tensor4D[]): tf.Tensor;
  /** The op is linear in each input, so its gradient follows exactly from its values. TensorFlow.js lacks some of these. */
  isLinear?: boolean;
}

const IMAGE_SHAPE = [2, 6, 12, 3];
const makePositive = (x: tf.Tensor) => tf.add(tf.square(x), 0.5);
const createUnaryCase = (compute: OpCase['compute']): OpCase => ({ shapes: [IMAGE_SHAPE], compute });
const createBinaryCase = (shape: number[], compute: OpCase['compute']): OpCase => ({
  shapes: [IMAGE_SHAPE, shape],
  compute,
});
/** The ONNX lowering stores a pooling result as NCHW, unlike its NHWC inputs, so this exercises layout conversion. */
const applyPooling = (x: tf.Tensor4D) => tf.avgPool(x, 2, 2, 'valid');

const createConvCase = (
  size: [number, number],
  strides: number | [number, number],
  pad: 'same' | 'valid' | number,
  dilations: number | [number, number] = 1,
): OpCase => ({
  shapes: [
    [2, 7, 10, 2],
    [...size, 2, 3],
  ],
  compute: (x, filter) =>
    tf.conv2d(x, filter, strides, pad, 'NHWC', dilations, typeof pad === 'number' ? 'floor' : undefined),
  isLinear: true,
});

export const OP_CASES: Record<string, OpCase> = {
  neg: createUnaryCase(tf.neg),
  exp: createUnaryCase(tf.exp),
  log: createUnaryCase((x) => tf.log(makePositive(x))),
  sqrt: createUnaryCase((x) => tf.sqrt(makePositive(x))),
  rsqrt: createUnaryCase((x) => tf.rsqrt(makePositive(x))),
  floor: createUnaryCase((x) => tf.mul(x, tf.floor(tf.mul(x, 3)))),
  relu: createUnaryCase(tf.relu),
  sigmoid: createUnaryCase(tf.sigmoid),
  tanh: createUnaryCase(tf.tanh),
  softplus: createUnaryCase((x) => tf.softplus(tf.mul(x, 30))),
  softmax: createUnaryCase((x) => tf.softmax(tf.mul(applyPooling(x), 4))),
  'add, by channel': createBinaryCase([3], (x, y) => tf.add(applyPooling(x), y)),
  'sub, by column and channel': createBinaryCase([6, 3], (x, y) => tf.sub(applyPooling(x), y)),
  'mul, by pixel': createBinaryCase([2, 3, 6, 1], (x, y) => tf.mul(applyPooling(x), y)),
  'div, by a scalar': createBinaryCase([], (x, y) => tf.div(x, makePositive(y))),
  'both operands broadcast': {
    shapes: [
      [2, 1, 5, 1],
      [4, 1, 3],
    ],
    compute: tf.mul,
  },
  maximum: createBinaryCase(IMAGE_SHAPE, tf.maximum),
  constant: createUnaryCase((x) => tf.mul(applyPooling(x), [2, -3, 5])),
  'sum, over pixels and batch': createUnaryCase((x) => tf.sum(applyPooling(x), [0, 1, 2])),
  'sum, over channels': createUnaryCase((x) => tf.sum(applyPooling(x), 3, true)),
  'mean, down a tall matrix': { shapes: [[4, 128, 3]], compute: (x) => tf.mean(x, [0, 1]) },
  'sum, over all': createUnaryCase((x) => tf.sum(tf.square(x))),
  'mean, over pixels': createUnaryCase((x) => tf.mean(applyPooling(x), [1, 2], true)),
  'mean, over separate axes': createUnaryCase((x) => tf.mean(x, [0, 2])),
  max: createUnaryCase((x) => tf.max(applyPooling(x), 3)),
  reshape: createUnaryCase((x) => tf.reshape(applyPooling(x), [2, -1, 9])),
  transpose: createUnaryCase((x) => tf.transpose(applyPooling(x), [2, 0, 3, 1])),
  'concat, channels': createBinaryCase([2, 3, 6, 2], (x, y) => tf.concat([applyPooling(x), y, y], 3)),
  'concat, rows': createBinaryCase([2, 1, 12, 3], (x, y) => tf.concat([x, y], 1)),
  slice: createUnaryCase((x) => tf.slice(applyPooling(x), [1, 0, 2, 1], [1, 2, 3, -1])),
  split: createUnaryCase((x) => tf.mul(...(tf.split(x, 2, 2) as [tf.Tensor, tf.Tensor]))),
  pad: createUnaryCase((x) =>
    tf.pad(applyPooling(x), [
      [0, 0],
      [1, 2],
      [3, 0],
      [0, 1],
    ]),
  ),
  maxPool: createUnaryCase((x) => tf.maxPool(x, 2, 2, 'valid')),
  'maxPool of 3': createUnaryCase((x) => tf.maxPool(x, 3, 3, 'valid')),
  'maxPool with ties': {
    shapes: [[2, 3, 5, 2]],
    compute: (x) => tf.maxPool(tf.image.resizeNearestNeighbor(x, [6, 10]), 2, 2, 'valid'),
    isLinear: true,
  },
  'maxPool, overlapping': { shapes: [[2, 7, 9, 3]], compute: (x) => tf.maxPool(x, 3, 2, 'valid') },
  'maxPool, down columns': createUnaryCase((x) => tf.maxPool(x, [4, 1], 1, 'valid')),
  'meanPool, overlapping': { shapes: [[2, 7, 9, 3]], compute: (x) => tf.avgPool(x, 3, 2, 'valid') },
  matmul: {
    shapes: [
      [3, 5],
      [5, 2],
    ],
    compute: (a, b) => tf.matMul(a, b),
  },
  'matmul, transposed': {
    shapes: [
      [5, 3],
      [2, 5],
    ],
    compute: (a, b) => tf.matMul(a, b, true, true),
  },
  meanPool: createUnaryCase((x) => tf.avgPool(x, 3, 3, 'valid')),
  upsample: { shapes: [[2, 3, 5, 2]], compute: (x) => tf.image.resizeNearestNeighbor(x, [6, 10]), isLinear: true },
  depthToSpace: { shapes: [[2, 2, 3, 12]], compute: (x) => tf.depthToSpace(x, 2), isLinear: true },
  'depthToSpace, many channels': { shapes: [[2, 2, 3, 36]], compute: (x) => tf.depthToSpace(x, 2), isLinear: true },
  'conv 1 x 1': createConvCase([1, 1], 1, 'same'),
  'conv 2 x 2': createConvCase([2, 2], 1, 'same'),
  'conv 3 x 3': createConvCase([3, 3], 1, 'same'),
  'conv 3 x 5, unpadded': createConvCase([3, 5], 1, 'valid'),
  'conv, padded beyond the filter extent': createConvCase([2, 2], 1, 2),
  'conv, dilated': createConvCase([3, 3], 1, 'same', 2),
  'conv, dilated unevenly': createConvCase([3, 3], 1, 'same', [3, 2]),
  'conv, dilated past the image': createConvCase([3, 3], 1, 'same', 11),
  'conv 4 x 4, stride 2': createConvCase([4, 4], 2, 'same'),
  'conv 3 x 3, uneven strides with a remainder': createConvCase([3, 3], [3, 2], 'valid'),
  'conv 1 x 1, stride 2': createConvCase([1, 1], 2, 'same'),
  'conv of a grey image, dilated': {
    ...createConvCase([3, 3], 1, 'same', 2),
    shapes: [
      [2, 7, 10, 1],
      [3, 3, 1, 5],
    ],
  },
};
