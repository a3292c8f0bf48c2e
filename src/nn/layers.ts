import * as tf from '@tensorflow/tfjs-core';
import { batchNorm } from './batch-norm.ts';
import type { Scope } from './scope.ts';

export interface ConvOptions {
  size?: number;
  stride?: number;
  dilation?: number;
  bias?: boolean;
  pad?: 'same' | 'valid';
}

/** By default zero-padded so that, at stride 1, the output is the size of the input. */
export function conv(scope: Scope, x: tf.Tensor4D, channels: number, options: ConvOptions = {}): tf.Tensor4D {
  const { size = 3, stride = 1, dilation = 1, bias = false, pad = 'same' } = options;
  const filter = scope.weight('filter', [size, size, x.shape[3], channels], 'he') as tf.Tensor4D;
  const y = tf.conv2d(x, filter, stride, pad, 'NHWC', dilation);
  return bias ? tf.add(y, scope.weight('bias', [channels], 0)) : y;
}

export const convNormRelu = (scope: Scope, x: tf.Tensor4D, channels: number, options?: ConvOptions): tf.Tensor4D =>
  tf.relu(batchNorm(scope.at('norm'), conv(scope, x, channels, options)));

export const halve = (x: tf.Tensor4D): tf.Tensor4D => tf.maxPool(x, 2, 2, 'valid');

export const double = (x: tf.Tensor4D): tf.Tensor4D =>
  tf.image.resizeNearestNeighbor(x, [2 * x.shape[1], 2 * x.shape[2]]);

/** A 2 x 2 transposed convolution of stride 2, which is a 1 x 1 convolution to each block's four pixels. */
export function upConv(scope: Scope, x: tf.Tensor4D, channels: number): tf.Tensor4D {
  const blocks = conv(scope, x, 4 * channels, { size: 1 });
  // The bias is added before depthToSpace, where an engine can fuse it with the convolution.
  const bias = scope.weight('bias', [channels], 0);
  return tf.depthToSpace(tf.add<tf.Tensor4D>(blocks, tf.concat([bias, bias, bias, bias])), 2);
}

/** Flattens all axes of `x` except the batch axis first. */
export function dense(scope: Scope, x: tf.Tensor, units: number, bias = true): tf.Tensor2D {
  const rows = tf.reshape(x, [x.shape[0]!, -1]);
  const y = tf.matMul<tf.Tensor2D>(rows, scope.weight('matrix', [rows.shape[1]!, units], 'lecun'));
  return bias ? tf.add(y, scope.weight('bias', [units], 0)) : y;
}

/** Pads the height and width with zeros: `before` at the start and `after` at the end. */
export const padSpatial = (x: tf.Tensor4D, before: number, after: number): tf.Tensor4D =>
  tf.pad(x, [
    [0, 0],
    [before, after],
    [before, after],
    [0, 0],
  ]);

export const joinChannels = (...parts: tf.Tensor4D[]): tf.Tensor4D => tf.concat(parts, 3);
