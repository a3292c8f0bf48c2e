// Labels are [batch, height, width, 1], with the bits of choroid/labels.ts. Unknown pixels add nothing to a loss.
import * as tf from '@tensorflow/tfjs-core';
import {
  CHOROID,
  FOVEA,
  FOVEA_KNOWN,
  REGIONS,
  RETINA,
  SCLERA,
  VESSEL,
  VESSELS_KNOWN,
  VITREOUS,
} from '../../choroid/labels.ts';
import { LOG_EPSILON, type Heads, type LossSettings } from './task.ts';

/** Logits with the height and width of the input. */
export type DenseLogits = {
  /** One channel for each of REGIONS. */
  regions?: tf.Tensor4D;
  /** In place of `regions`, from a network that segments only the choroid. */
  choroid?: tf.Tensor4D;
  vessels?: tf.Tensor4D;
  fovea?: tf.Tensor4D;
};

const CHANNEL_AXIS = 3;
/** The fovea covers few pixels, and its Dice loss would otherwise have the same weight as the choroid's. */
const FOVEA_DICE_WEIGHT = 0.1;
/** `smoothing` is added to the numerator and denominator, so that a patch with few target pixels does not dominate. */
const DICE_REDUCTIONS = { batch: { axes: [0, 1, 2, 3], smoothing: 1 }, patch: { axes: [1, 2, 3], smoothing: 200 } };

/** 1 where a label has `bit` set, else 0. An array of bits gives one channel for each. */
export function extractBit(labels: tf.Tensor, bit: number | number[]): tf.Tensor {
  const shifted = tf.floor(tf.div(labels, bit));
  return tf.sub(shifted, tf.mul(tf.floor(tf.mul(shifted, 0.5)), 2));
}

const castToFloat = (condition: tf.Tensor) => tf.cast(condition, 'float32');

/** `values` must be 0 where `mask` is 0. */
const computeMaskedMean = (values: tf.Tensor, mask: tf.Tensor) => tf.div(tf.sum(values), tf.maximum(tf.sum(mask), 1));

export const sliceRegionChannel = (regions: tf.Tensor, region: number): tf.Tensor =>
  tf.slice(regions, [0, 0, 0, Math.log2(region)], [-1, -1, -1, 1]);

/** The Dice loss times `diceWeight`. `truth` must be 0 where `known` is 0. */
function computeDiceLoss(
  probability: tf.Tensor,
  truth: tf.Tensor,
  known: tf.Tensor,
  { dicePer = 'batch', diceWeight }: LossSettings,
): tf.Tensor {
  const { axes, smoothing } = DICE_REDUCTIONS[dicePer];
  const overlap = tf.sum(tf.mul(probability, truth), axes);
  const total = tf.add(tf.sum(tf.mul(probability, known), axes), tf.sum(truth, axes));
  const dice = tf.div(tf.add(tf.mul(overlap, 2), smoothing), tf.add(total, smoothing));
  return tf.mul(tf.sub(1, dicePer === 'patch' ? tf.mean(dice) : dice), diceWeight);
}

/** Cross-entropy against the set of regions that each pixel's label allows, plus a Dice loss. */
function computeRegionLoss(logits: tf.Tensor, labels: tf.Tensor, settings: LossSettings): tf.Tensor {
  const excluded = extractBit(
    labels,
    REGIONS.map((_, index) => 2 ** index),
  );
  const excludedCount = tf.sum(excluded, CHANNEL_AXIS, true);
  const probabilities = tf.softmax(logits);
  const allowedProbability = tf.sum(tf.mul(probabilities, tf.sub(1, excluded)), CHANNEL_AXIS, true);
  const crossEntropy = computeMaskedMean(
    tf.neg(tf.log(tf.add(allowedProbability, LOG_EPSILON))),
    castToFloat(tf.greater(excludedCount, 0)),
  );

  const selectChannels = (regions: tf.Tensor) =>
    settings.diceOver === 'choroid' ? sliceRegionChannel(regions, CHOROID) : regions;
  const truth = tf.mul(tf.sub(1, selectChannels(excluded)), castToFloat(tf.greater(excludedCount, REGIONS.length - 2)));
  return tf.add(
    crossEntropy,
    computeDiceLoss(selectChannels(probabilities), truth, tf.add(truth, selectChannels(excluded)), settings),
  );
}

/** `truth` is 1 where a pixel is choroid. `known` is 1 where the label excludes either the choroid or all other regions. */
export function choroidTruth(labels: tf.Tensor): { truth: tf.Tensor; known: tf.Tensor } {
  const truth = tf.mul(tf.mul(extractBit(labels, VITREOUS), extractBit(labels, RETINA)), extractBit(labels, SCLERA));
  return { truth, known: tf.add(truth, extractBit(labels, CHOROID)) };
}

/** Binary cross-entropy plus Dice loss. */
export function computeBinaryLoss(
  logits: tf.Tensor,
  truth: tf.Tensor,
  known: tf.Tensor,
  settings: LossSettings,
): tf.Tensor {
  const crossEntropy = computeMaskedMean(tf.mul(tf.sub(tf.softplus(logits), tf.mul(logits, truth)), known), known);
  return tf.add(crossEntropy, computeDiceLoss(tf.sigmoid(logits), truth, known, settings));
}

export const DENSE_HEADS = {
  regions: computeRegionLoss,
  choroid(logits, labels, settings) {
    const { truth, known } = choroidTruth(labels);
    return computeBinaryLoss(logits, truth, known, settings);
  },
  vessels: (logits, labels, settings) =>
    computeBinaryLoss(logits, extractBit(labels, VESSEL), extractBit(labels, VESSELS_KNOWN), settings),
  fovea: (logits, labels, settings) =>
    computeBinaryLoss(logits, extractBit(labels, FOVEA), extractBit(labels, FOVEA_KNOWN), {
      ...settings,
      diceWeight: FOVEA_DICE_WEIGHT * settings.diceWeight,
    }),
} satisfies Heads & Record<keyof DenseLogits, Heads[string]>;
