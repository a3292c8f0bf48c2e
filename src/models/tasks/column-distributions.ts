import * as tf from '@tensorflow/tfjs-core';
import { CHOROID, SCLERA } from '../../choroid/labels.ts';
import { COST_PER_NAT } from '../../choroid/strip/posterior.ts';
import { choroidTruth, DENSE_HEADS, extractBit } from './dense-heads.ts';
import { LOG_EPSILON, type Heads, type HeadLogits } from './task.ts';

/** The cross-entropy of a row is several times that of a vessel pixel. */
const CSI_LOSS_WEIGHT = 0.5;
const ROW_AXIS = 2;
/** Lower than any sum of evidence over a strip. */
const EXCLUDED_LOGIT = -1000;

/** From [batch, height, width, 1] to [batch, width, height]. */
function toColumns(map: tf.Tensor): tf.Tensor3D {
  return tf.transpose(tf.reshape<tf.Rank.R3>(map, map.shape.slice(0, 3) as [number, number, number]), [0, 2, 1]);
}

function shiftRowsDown(columns: tf.Tensor, distance: number): tf.Tensor {
  return tf.slice(
    tf.pad(columns, [
      [0, 0],
      [0, 0],
      [distance, 0],
    ]),
    [0, 0, 0],
    columns.shape,
  );
}

/** Each row's sum of the rows above it, in log2(height) steps. `columns` is [batch, width, height]. */
function sumRowsAbove(columns: tf.Tensor3D): tf.Tensor {
  let sums = shiftRowsDown(columns, 1);
  for (let distance = 1; distance < columns.shape[ROW_AXIS]; distance *= 2)
    sums = tf.add(sums, shiftRowsDown(sums, distance));
  return sums;
}

function computeLogSumExp(logits: tf.Tensor): tf.Tensor {
  // The shift cancels, and `floor` keeps a gradient from passing through the maximum.
  const shift = tf.floor(tf.max(logits, ROW_AXIS, true));
  return tf.sum(tf.add(tf.log(tf.sum(tf.exp(tf.sub(logits, shift)), ROW_AXIS, true)), shift), ROW_AXIS);
}

/**
 * The cross-entropy of the CSI's row, for labels as strip/training-patch.ts writes them. Where the labels show sclera,
 * the target is uniform over the rows at which the CSI may lie, so a teacher's uncertainty is learnt too. Elsewhere the
 * CSI lies somewhere below the labelled choroid, and only the total probability of those rows counts.
 */
function computeCsiLoss(evidence: tf.Tensor, labelMap: tf.Tensor): tf.Tensor {
  const labels = toColumns(labelMap);
  const [excludesChoroid, excludesSclera] = [extractBit(labels, CHOROID), extractBit(labels, SCLERA)];
  const allowed = tf.mul(shiftRowsDown(tf.sub(1, excludesChoroid), 1), tf.sub(1, excludesSclera));
  const isLabelled = tf.max(choroidTruth(labels).truth, ROW_AXIS);
  const hasSclera = tf.max(tf.mul(excludesChoroid, tf.sub(1, excludesSclera)), ROW_AXIS);

  const logits = sumRowsAbove(toColumns(evidence));
  const allowedCount = tf.maximum(tf.sum(allowed, ROW_AXIS), 1);
  const meanAllowed = tf.div(tf.sum(tf.mul(logits, allowed), ROW_AXIS), allowedCount);
  const totalAllowed = computeLogSumExp(tf.add(logits, tf.mul(tf.sub(1, allowed), EXCLUDED_LOGIT)));
  const logLikelihood = tf.sub(
    tf.add(tf.mul(meanAllowed, hasSclera), tf.mul(totalAllowed, tf.sub(1, hasSclera))),
    computeLogSumExp(logits),
  );
  return tf.div(tf.mul(tf.sum(tf.mul(logLikelihood, isLabelled)), -CSI_LOSS_WEIGHT), tf.maximum(tf.sum(isLabelled), 1));
}

/**
 * `csi` is each pixel's evidence for choroid against sclera, from -1 to 1. The logit of the CSI lying at a row is the
 * sum of the evidence above it, so every pixel counts, also where the CSI is a change of texture and not an edge.
 */
export const COLUMN_HEADS = { csi: computeCsiLoss, vessels: DENSE_HEADS.vessels } satisfies Heads;

/** For each pixel of `evidence`, the probability that the CSI lies at or above its upper edge. */
export function computeBelowCsiProbability(evidence: tf.Tensor): tf.Tensor {
  const distribution = tf.softmax(sumRowsAbove(toColumns(evidence))) as tf.Tensor3D;
  return tf.reshape(tf.transpose(tf.add(sumRowsAbove(distribution), distribution), [0, 2, 1]), evidence.shape);
}

/** The costs of strip/posterior.ts over 255, as [batch, width / 2, height], and then any vessel probabilities. */
export function decodeColumnDistributions({ csi, vessels }: HeadLogits): tf.Tensor[] {
  const probabilities = tf.softmax(sumRowsAbove(toColumns(tf.avgPool(csi as tf.Tensor4D, [1, 2], [1, 2], 'valid'))));
  const scaledLog = tf.mul(tf.log(tf.add(probabilities, LOG_EPSILON)), COST_PER_NAT / 255);
  return [tf.neg(tf.maximum(scaledLog, -1)), ...(vessels ? [tf.sigmoid(vessels)] : [])];
}
