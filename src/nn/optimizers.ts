import * as tf from '@tensorflow/tfjs-core';

export const OPTIMIZER_NAMES = ['adam', 'rmsprop'] as const;
export type OptimizerName = (typeof OPTIMIZER_NAMES)[number];

export interface Optimizer {
  /** The names of the state tensors that it keeps for each weight. All start at zero. */
  slots: string[];
  /** The learning rate times `direction` is subtracted from the weight. `step` counts from 1. */
  update(gradient: tf.Tensor, slots: tf.Tensor[], step: tf.Tensor): { direction: tf.Tensor; slots: tf.Tensor[] };
}

const updateAverage = (average: tf.Tensor, value: tf.Tensor, decay: number) =>
  tf.add(tf.mul(average, decay), tf.mul(value, 1 - decay));
const divideByRoot = (value: tf.Tensor, square: tf.Tensor, epsilon: number) =>
  tf.div(value, tf.add(tf.sqrt(square), epsilon));

/** Corrects the bias of a moving average that started at zero. */
const correctBias = (value: tf.Tensor, decay: number, step: tf.Tensor) =>
  tf.div(value, tf.sub(1, tf.exp(tf.mul(step, Math.log(decay)))));

export const OPTIMIZERS: Record<OptimizerName, Optimizer> = {
  adam: {
    slots: ['momentum', 'square'],
    update(gradient, slots, step) {
      const momentum = updateAverage(slots[0]!, gradient, 0.9);
      const square = updateAverage(slots[1]!, tf.square(gradient), 0.999);
      return {
        direction: divideByRoot(correctBias(momentum, 0.9, step), correctBias(square, 0.999, step), 1e-8),
        slots: [momentum, square],
      };
    },
  },
  rmsprop: {
    slots: ['square'],
    update(gradient, slots) {
      const square = updateAverage(slots[0]!, tf.square(gradient), 0.9);
      return { direction: divideByRoot(gradient, square, 1e-7), slots: [square] };
    },
  },
};
