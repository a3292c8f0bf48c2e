import * as tf from '@tensorflow/tfjs-core';
import type { Scope } from './scope.ts';

const EPSILON = 1e-3;
const MOMENTUM = 0.9;
const PIXEL_AXES = [0, 1, 2];

const sumPerChannel = (x: tf.Tensor) => tf.sum(x, PIXEL_AXES);

/**
 * Normalises `x` with its own batch statistics. The gradient is written out so that all but two sums
 * and one linear combination work on per-channel values; autodiff would make a dozen passes over the activations.
 */
function normalizeBatch(x: tf.Tensor, scale: tf.Tensor, shift: tf.Tensor, mean: tf.Tensor, variance: tf.Tensor) {
  const pixelCount = x.size / mean.size;
  const normalize = tf.customGrad((...args) => {
    const inverseSd = tf.rsqrt(tf.add(variance, EPSILON));
    const factor = tf.mul(scale, inverseSd);
    (args.at(-1) as tf.GradSaveFunc)([x, mean, inverseSd, factor]);
    return { value: tf.add(tf.mul(x, factor), tf.sub(shift, tf.mul(mean, factor))), gradFunc: computeGradients };
  });

  function computeGradients(dy: tf.Tensor, saved: tf.Tensor[]): tf.Tensor[] {
    const [input, batchMean, inverseSd, factor] = saved as [tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor];
    const dShift = sumPerChannel(dy);
    const dScale = tf.mul(tf.sub(sumPerChannel(tf.mul(dy, input)), tf.mul(batchMean, dShift)), inverseSd);
    const perPixel = tf.div(factor, -pixelCount);
    const slope = tf.mul(tf.mul(perPixel, inverseSd), dScale);
    const offset = tf.sub(tf.mul(perPixel, dShift), tf.mul(batchMean, slope));
    return [tf.add(tf.mul(dy, factor), tf.add(tf.mul(input, slope), offset)), dScale, dShift];
  }
  return normalize(x, scale, shift);
}

export function batchNorm(scope: Scope, x: tf.Tensor4D): tf.Tensor4D {
  const shape = [x.shape[3]];
  const [scale, shift] = [scope.weight('scale', shape, 1), scope.weight('shift', shape, 0)];
  const running = { mean: scope.statistic('mean', shape, 0), variance: scope.statistic('variance', shape, 1) };
  if (!scope.tracksStatistics) {
    const factor = tf.mul(scale, tf.rsqrt(tf.add(running.variance, EPSILON)));
    return tf.add(tf.mul(x, factor), tf.sub(shift, tf.mul(running.mean, factor)));
  }
  const mean = tf.mean(x, PIXEL_AXES);
  const variance = tf.relu(tf.sub(tf.mean(tf.square(x), PIXEL_AXES), tf.square(mean)));
  const updateAverage = (average: tf.Tensor, value: tf.Tensor) =>
    tf.add(tf.mul(average, MOMENTUM), tf.mul(value, 1 - MOMENTUM));
  scope.update('mean', updateAverage(running.mean, mean));
  scope.update('variance', updateAverage(running.variance, variance));
  return normalizeBatch(x, scale, shift, mean, variance) as tf.Tensor4D;
}
