import * as tf from '@tensorflow/tfjs-core';
import { padSpatial } from './layers.ts';
import type { Scope } from './scope.ts';

const createThresholdMask = (values: tf.Tensor, threshold: number) => tf.cast(tf.less(values, threshold), 'float32');

export function dropout(scope: Scope, x: tf.Tensor4D, rate: number): tf.Tensor4D {
  if (!scope.training || rate === 0) return x;
  return tf.mul(x, tf.div(createThresholdMask(scope.noise(x.shape), 1 - rate), 1 - rate));
}

export interface DropBlockOptions {
  /** The side length of a dropped square, in pixels. */
  block: number;
  /** The fraction of a map that is kept, if no squares overlap. */
  keep: number;
}

/** Zeroes random squares independently in each channel, and rescales the rest to preserve the mean. */
export function dropBlock(scope: Scope, x: tf.Tensor4D, { block, keep }: DropBlockOptions): tf.Tensor4D {
  if (!scope.training || keep === 1) return x;
  const [batch, height, width, channels] = x.shape;
  const blockSize = Math.min(block, height, width);
  const [rows, columns] = [height - blockSize + 1, width - blockSize + 1];
  const seedRate = ((1 - keep) / blockSize ** 2) * ((height * width) / (rows * columns));

  // The fractional part of the sum of per-pixel and per-channel noise is uniform, and far cheaper than a hash for each value.
  const sums = tf.add(
    scope.at('pixels').noise([batch, rows, columns, 1]),
    scope.at('channels').noise([batch, 1, 1, channels]),
  );
  const seeds = padSpatial(
    createThresholdMask(tf.sub(sums, tf.floor(sums)), seedRate) as tf.Tensor4D,
    blockSize - 1,
    blockSize - 1,
  );
  const keepMask = tf.sub(1, tf.maxPool(tf.maxPool(seeds, [blockSize, 1], 1, 'valid'), [1, blockSize], 1, 'valid'));
  return tf.mul(x, tf.div(keepMask, tf.maximum(tf.mean(keepMask), 1 / x.size)));
}
