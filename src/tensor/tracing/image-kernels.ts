import * as tf from '@tensorflow/tfjs-core';
import { asImageShape, type ConvGeometry, type Pair, type PoolGeometry, type Shape } from '../program.ts';
import { createUntraceableError, type Kernel } from './kernel.ts';
import type { RecordedValue } from './program-builder.ts';

type Dimensions = [number, number, number, number];

function inferConvolution(image: Shape, filter: Shape, attributes: tf.Conv2DAttrs) {
  if (attributes.dataFormat !== 'NHWC') throw createUntraceableError('A convolution in NCHW order');
  const { strides, dilations, pad, dimRoundingMode } = attributes;
  const info = tf.backend_util.computeConv2DInfo(
    image as Dimensions,
    filter as Dimensions,
    strides,
    dilations,
    pad,
    dimRoundingMode,
  );
  const geometry: ConvGeometry = {
    strides: [info.strideHeight, info.strideWidth],
    dilations: [info.dilationHeight, info.dilationWidth],
    padding: [
      [info.padInfo.top, info.padInfo.bottom],
      [info.padInfo.left, info.padInfo.right],
    ],
  };
  return { geometry, shape: info.outShape };
}

const toPair = (value: number | number[]): Pair =>
  typeof value === 'number' ? [value, value] : [value[0]!, value[1]!];

function inferPooling(x: RecordedValue, { filterSize, strides, pad }: tf.MaxPoolAttrs) {
  const geometry: PoolGeometry = { size: toPair(filterSize), strides: toPair(strides) };
  const [batch, height, width, channels] = asImageShape(x.shape);
  const [rows, columns] = [height, width].map(
    (length, axis) => (length - geometry.size[axis]!) / geometry.strides[axis]! + 1,
  );
  if (pad !== 'valid' || !Number.isInteger(rows) || !Number.isInteger(columns)) {
    throw createUntraceableError(
      `Pooling that is padded, or whose windows do not end at the edge of a ${height} x ${width} map,`,
    );
  }
  return { geometry, shape: [batch, rows!, columns!, channels] };
}

const createPoolingKernel =
  (op: 'maxPool' | 'meanPool'): Kernel<tf.MaxPoolAttrs> =>
  (builder, [x], attributes) => {
    const { geometry, shape } = inferPooling(x, attributes);
    return builder.record(op, [x], shape, geometry);
  };

function scaleShape(x: RecordedValue, factor: number, channelFactor = 1): Shape {
  const [batch, height, width, channels] = asImageShape(x.shape);
  return [batch, height * factor, width * factor, channels * channelFactor].map(Math.round);
}

/** Convolution, pooling and resampling, with their gradients. */
export const imageKernels: Record<string, Kernel> = {
  Conv2D(builder, [x, filter], attributes: tf.Conv2DAttrs) {
    const { geometry, shape } = inferConvolution(x.shape, filter.shape, attributes);
    return builder.record('conv', [x, filter], shape, geometry);
  },

  Conv2DBackpropInput(builder, [dy, filter], attributes: tf.Conv2DAttrs & { inputShape: Shape }) {
    const { geometry } = inferConvolution(attributes.inputShape, filter.shape, { ...attributes, dataFormat: 'NHWC' });
    return builder.record('convInputGradient', [dy, filter], attributes.inputShape, geometry);
  },

  Conv2DBackpropFilter(builder, [x, dy], attributes: tf.Conv2DAttrs & { filterShape: Shape }) {
    const { geometry } = inferConvolution(x.shape, attributes.filterShape, attributes);
    return builder.record('convFilterGradient', [x, dy], attributes.filterShape, geometry);
  },

  MaxPool: createPoolingKernel('maxPool'),
  AvgPool: createPoolingKernel('meanPool'),

  MaxPoolGrad: (builder, [dy, x, pooled], attributes: tf.MaxPoolAttrs) =>
    builder.record('maxPoolGradient', [dy, x, pooled], x.shape, inferPooling(x, attributes).geometry),

  AvgPoolGrad: (builder, [dy, x], attributes: tf.AvgPoolAttrs) =>
    builder.record('meanPoolGradient', [dy], x.shape, inferPooling(x, attributes).geometry),

  ResizeNearestNeighbor(builder, [x], { size, alignCorners }: tf.ResizeNearestNeighborAttrs) {
    const [, height, width] = asImageShape(x.shape);
    const factor = size[0] / height;
    if (alignCorners || !Number.isInteger(factor) || size[1] !== width * factor) {
      throw createUntraceableError(
        `Resizing ${height} x ${width} to ${size.join(' x ')}, which is not the same integer factor on both axes,`,
      );
    }
    return builder.record('upsample', [x], scaleShape(x, factor), { factor });
  },

  ResizeNearestNeighborGrad(builder, [dy, x]) {
    const factor = dy.shape[1]! / x.shape[1]!;
    const means = builder.record('meanPool', [dy], x.shape, { size: toPair(factor), strides: toPair(factor) });
    return builder.binary('mul', means, builder.scalar(factor * factor));
  },

  DepthToSpace(builder, [x], { blockSize: factor, dataFormat }: tf.DepthToSpaceAttrs) {
    if (dataFormat !== 'NHWC') throw createUntraceableError('depthToSpace in NCHW order');
    return builder.record('depthToSpace', [x], scaleShape(x, factor, 1 / factor ** 2), { factor });
  },

  SpaceToDepth: (builder, [x], { blockSize: factor }: tf.DepthToSpaceAttrs) =>
    builder.record('spaceToDepth', [x], scaleShape(x, 1 / factor, factor ** 2), { factor }),
};
