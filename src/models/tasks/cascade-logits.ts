// A plugin's loss expects the dense heads of a single network. These functions give each network of a cascade that form.
import * as tf from '@tensorflow/tfjs-core';
import { CHOROID, FOVEA, REGIONS, SCLERA, VESSEL, type Target } from '../../choroid/labels.ts';
import { computeBelowCsiProbability } from './column-distributions.ts';
import { extractBit, sliceRegionChannel } from './dense-heads.ts';
import type { HeadLogits } from './task.ts';

const CHANNEL_AXIS = 3;
/** It bounds a derived logit, and exceeds the rounding error of a sum of probabilities. */
const MIN_PROBABILITY = 1e-5;
const CERTAIN_LOGIT = -Math.log(MIN_PROBABILITY);

const computeLog = (probability: tf.Tensor) => tf.log(tf.add(probability, MIN_PROBABILITY));

/** The logits of REGIONS in a strip. The second network does not find BM, so that edge is taken from `labels`. */
export function computeStripRegions(evidence: tf.Tensor, labels: tf.Tensor): tf.Tensor {
  const isAboveBm = tf.mul(extractBit(labels, CHOROID), extractBit(labels, SCLERA));
  const sclera = tf.mul(computeBelowCsiProbability(evidence), tf.sub(1, isAboveBm));
  const choroid = tf.relu(tf.sub(tf.sub(1, isAboveBm), sclera));
  const probabilities = { vitreous: tf.mul(isAboveBm, 0), retina: isAboveBm, choroid, sclera };
  return computeLog(
    tf.concat(
      REGIONS.map((region) => probabilities[region]),
      CHANNEL_AXIS,
    ),
  );
}

/**
 * Adds each head that the other network predicts, as logits that equal the labels and so have no loss. It also adds
 * `choroid`, which is derived from `regions` and is not enumerable, so that `standardLoss` does not count it twice.
 */
export function completeLogits(logits: HeadLogits, labels: tf.Tensor, targets: readonly Target[]): HeadLogits {
  const getHead = (target: Target, bit: number) =>
    targets.includes(target)
      ? (logits[target] ?? tf.mul(tf.sub(extractBit(labels, bit), 0.5), 2 * CERTAIN_LOGIT))
      : undefined;
  const completed = { ...logits, vessels: getHead('vessels', VESSEL), fovea: getHead('fovea', FOVEA) };
  return Object.defineProperty(completed, 'choroid', {
    get() {
      const probability = sliceRegionChannel(tf.softmax(logits.regions!), CHOROID);
      return tf.sub(computeLog(probability), computeLog(tf.sub(1, probability)));
    },
  });
}
