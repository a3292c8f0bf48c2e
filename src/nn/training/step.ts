import * as tf from '@tensorflow/tfjs-core';
import type { Program, Shape } from '../../tensor/program.ts';
import { traceProgram } from '../../tensor/trace.ts';
import type { Module } from '../module.ts';
import { OPTIMIZERS, type OptimizerName } from '../optimizers.ts';
import { Scope, type WeightSpec } from '../scope.ts';
import { collectWeightSpecs } from '../weights.ts';

export interface OptimizerSettings {
  optimizer: OptimizerName;
  /** Decoupled weight decay: each step multiplies filters and matrices by 1 - learning rate * `weightDecay`. */
  weightDecay: number;
  /** Batch norm uses its stored statistics and does not update them. */
  keepStatistics?: boolean;
}

/** What training minimises. */
export interface Objective<Output> {
  module: Module<Output>;
  /** The shape of the labels for images of `imageShape`, which is [batch, height, width, 1]. */
  getLabelShape(imageShape: Shape): Shape;
  /** `labels` holds the label bytes as floats. */
  computeLoss(output: Output, labels: tf.Tensor): tf.Scalar;
}

type StepFeeds = [images: tf.Tensor, labels: tf.Tensor, learningRate: tf.Tensor, step: tf.Tensor, stepKey: tf.Tensor];

const getSlotName = (slot: string, weightName: string) => `optimizer/${slot}/${weightName}`;

/** The module's weights, then the optimizer's slots. */
export function collectTrainingStateSpecs(module: Module, optimizer: OptimizerName): WeightSpec[] {
  const weights = collectWeightSpecs(module);
  const slots = weights
    .filter(({ trainable }) => trainable)
    .flatMap(({ name, shape }) =>
      OPTIMIZERS[optimizer].slots.map((slot) => ({
        name: getSlotName(slot, name),
        shape,
        initial: 0,
        trainable: false,
      })),
    );
  return [...weights, ...slots];
}

/** Traces the forward pass, gradients and update as one program. Its feeds are `StepFeeds`, and its result is the loss. */
export function traceTrainingStep<Output>(
  objective: Objective<Output>,
  { optimizer, weightDecay, keepStatistics }: OptimizerSettings,
  imageShape: Shape,
): Program {
  const specs = collectTrainingStateSpecs(objective.module, optimizer);
  const trainable = specs.filter((spec) => spec.trainable);
  const { slots: slotKinds, update } = OPTIMIZERS[optimizer];
  const imageFeed = { shape: imageShape, type: 'uint8' } as const;
  const labelFeed = { shape: objective.getLabelShape(imageShape), type: 'uint8' } as const;
  const scalarFeed = { shape: [], type: 'float32' } as const;

  return traceProgram(
    { state: specs.map(({ shape }) => shape), feeds: [imageFeed, labelFeed, scalarFeed, scalarFeed, scalarFeed] },
    (feeds, state) => {
      const [images, labels, learningRate, step, stepKey] = feeds as StepFeeds;
      const current = new Map(specs.map(({ name }, index) => [name, state[index]!]));
      const next = new Map(current);
      const scope = new Scope({
        stepKey,
        keepStatistics,
        get: ({ name }) => current.get(name)!,
        update: (name, value) => next.set(name, tf.keep(value)),
      });
      const computeLoss = () => objective.computeLoss(objective.module.forward(scope, tf.div(images, 255)), labels);
      const { value: loss, grads } = tf.valueAndGrads(computeLoss)(trainable.map(({ name }) => current.get(name)!));

      trainable.forEach(({ name, shape }, index) => {
        const weight = current.get(name)!;
        const slotNames = slotKinds.map((slot) => getSlotName(slot, name));
        const { direction, slots } = update(
          grads[index]!,
          slotNames.map((slotName) => current.get(slotName)!),
          step,
        );
        const hasDecay = weightDecay > 0 && shape.length > 1;
        const decayed = hasDecay ? tf.mul(weight, tf.sub(1, tf.mul(learningRate, weightDecay))) : weight;
        next.set(name, tf.sub(decayed, tf.mul(direction, learningRate)));
        slotNames.forEach((slotName, slotIndex) => next.set(slotName, slots[slotIndex]!));
      });
      return { updates: [...next.values()], results: [loss] };
    },
  );
}
