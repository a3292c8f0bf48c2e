import * as tf from '@tensorflow/tfjs-core';
import type { Margins } from '../../choroid/margins.ts';
import type { Grid, Prediction, Scan } from '../../choroid/scan.ts';
import type { Plane, Size } from '../../imaging/plane.ts';
import type { ImageBatch } from '../../nn/training/trainer.ts';
import type { Shape } from '../../tensor/program.ts';
import { RunError } from '../../util/errors.ts';

/** A network's logits, by the name of each head that it has. */
export type HeadLogits = Partial<Record<string, tf.Tensor>>;

/** The regions that the Dice loss of the `regions` head covers. */
export const DICE_OVER = ['choroid', 'regions'] as const;

/** The unit over which one Dice loss is computed. With `patch`, a thin choroid has the same weight as a thick one. */
export const DICE_PER = ['batch', 'patch'] as const;

export interface LossSettings {
  /** The name of a registered loss. The default is `standard`. */
  loss?: string;
  diceOver: (typeof DICE_OVER)[number];
  /** The default is `batch`. */
  dicePer?: (typeof DICE_PER)[number];
  /** Relative to a cross-entropy of weight 1. A Dice loss makes probabilities overconfident. */
  diceWeight: number;
}

/** The loss of each head that a task's networks may have, by the head's name. */
export type Heads = Record<string, (logits: tf.Tensor, labels: tf.Tensor, settings: LossSettings) => tf.Tensor>;

export type LossFunction = (logits: HeadLogits, labels: tf.Tensor) => tf.Scalar;

/** Runs a network with fixed weights on a device. */
export interface NetworkRunner {
  readonly prefersLargeBatches: boolean;
  /** Returns the results of `Task.decode` times 255, for the bytes `images` of `shape` [batch, height, width, 1]. */
  run(images: Uint8Array, shape: Shape): Promise<Uint8Array[]>;
  /** The runner of one of the network's `parts`. */
  getPart(name: string): NetworkRunner;
}

/** An output of an exported ONNX file. */
export interface ExportOutput {
  name: string;
  /** A string names a dynamic dimension. */
  shape: (number | string)[];
  meaning: string;
}

/** The part of a `Prediction` that a task computes. */
export type TaskPrediction = Omit<Prediction, keyof Grid | 'image' | 'seconds'>;

/** Everything that depends on the kind of output that a network has. */
export interface Task {
  heads: Heads;
  /** Stored as `classes` in model.json. */
  classNames: readonly string[];
  /** The name of the score that `validate` returns. */
  scoreName: string;
  /** The only input size that the network accepts. If unset, inputs are padded, and results have the input's size. */
  inputSize?: Size;
  /** The smallest input of the network's `forward`, if that is larger than its `multiple`. */
  minInputSize?: Size;
  /** Whether several scans may run at once, on replicas of the engine. If false, `predict` calls are serialised. */
  allowsConcurrentScans: boolean;

  /** For a network of several parts: the total loss, given any plugin's loss of dense maps. */
  combineLosses?(logits: HeadLogits, labels: tf.Tensor, settings: LossSettings, pluginLoss?: LossFunction): tf.Scalar;
  /** The shape of the label bytes for images of `imageShape`, which is [batch, height, width, 1]. */
  getLabelShape(imageShape: Shape): Shape;
  /** Throws a RunError if the network cannot train on `batch`. */
  assertValidBatch(batch: ImageBatch): void;

  /** Traced for inference only: converts the images passed to `NetworkRunner.run` to the network's input. */
  prepareInput?(images: tf.Tensor4D): tf.Tensor4D;
  /** Traced for inference only: converts logits to the results that leave the device, each from 0 to 1. */
  decode(logits: HeadLogits): tf.Tensor[];
  /** One entry for each result of `decode`. `imageShape` is the exported input's: [1, 1, height, width]. */
  describeExportOutputs(imageShape: ExportOutput['shape']): ExportOutput[];

  /** A task may skip the columns in `margins`. */
  predict(runner: NetworkRunner, scan: Scan, margins: Margins): Promise<TaskPrediction>;
  /** Returns the score by which training selects its best weights, and the prediction, if it computed one. */
  validate(runner: NetworkRunner, scan: Scan, labels: Plane): Promise<{ score: number; prediction?: Prediction }>;
}

/** Added to a probability before its logarithm is taken. */
export const LOG_EPSILON = 1e-20;

/** The sum of the losses of those `heads` that `logits` has. */
export function sumHeadLosses(heads: Heads, logits: HeadLogits, labels: tf.Tensor, settings: LossSettings): tf.Scalar {
  const losses = Object.entries(heads).flatMap(([name, computeLoss]) =>
    logits[name] ? [computeLoss(logits[name], labels, settings)] : [],
  );
  if (losses.length === 0) {
    throw new RunError(
      `The network's forward() returned {${Object.keys(logits).join(', ')}}. Expected at least one of: ${Object.keys(heads).join(', ')}.`,
    );
  }
  return losses.reduce((total, loss) => tf.add(total, loss)) as tf.Scalar;
}
