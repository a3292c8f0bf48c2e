import * as tf from '@tensorflow/tfjs-core';
import { z } from 'zod';
import { PATCH_CLASSES, patchSizeSchema, parsePatchSize } from '../../choroid/boundary-patches.ts';
import { batchNorm } from '../../nn/batch-norm.ts';
import { dropout } from '../../nn/dropout.ts';
import { bidirectionalGru2d } from '../../nn/gru.ts';
import { conv, dense, halve, padSpatial } from '../../nn/layers.ts';
import { defineNetwork } from '../network.ts';
import { createPatchTask } from '../tasks/patch-classes.ts';
import type { Scope } from '../../nn/scope.ts';

type FeatureExtractor = (scope: Scope, patch: tf.Tensor4D, width: number) => tf.Tensor;

const extractCifarFeatures: FeatureExtractor = (scope, patch, width) => {
  const applyConv = (name: string, x: tf.Tensor4D, channels: number) =>
    conv(scope.at(name), x, channels, { size: 5, bias: true });
  const applyAveragePool = (x: tf.Tensor4D) => tf.avgPool(padSpatial(tf.relu(x), 0, 1), 3, 2, 'valid');
  const first = tf.relu(tf.maxPool(padSpatial(applyConv('a', patch, width), 0, 1), 3, 2, 'valid'));
  const third = applyAveragePool(applyConv('c', applyAveragePool(applyConv('b', first, width)), 2 * width));
  return tf.relu(dense(scope.at('hidden'), third, 2 * width));
};

const extractComplexFeatures: FeatureExtractor = (scope, patch, width) => {
  const applyConv = (name: string, x: tf.Tensor4D, channels: number, size = 3) =>
    conv(scope.at(name), x, channels, { size, bias: true, pad: 'valid' });
  // Equals symmetric padding with the output size rounded down, which never reads the end padding of an odd side.
  const applyMaxPool = (x: tf.Tensor4D) => halve(padSpatial(x, 1, 1 - (x.shape[1] % 2)));
  const third = applyMaxPool(
    applyConv('c', tf.relu(applyConv('b', tf.relu(applyConv('a', patch, width, 5)), width)), 2 * width),
  );
  return dense(
    scope.at('hidden'),
    applyMaxPool(applyConv('e', tf.relu(applyConv('d', third, 2 * width)), 4 * width)),
    4 * width,
  );
};

const GRU_LAYERS = [
  ['vertical', 1],
  ['horizontal', 1],
  ['vertical', 2],
  ['horizontal', 2],
] as const;

const extractRecurrentFeatures: FeatureExtractor = (scope, patch, width) =>
  GRU_LAYERS.reduce((x, [direction, cellSize], index) => {
    const layerScope = scope.at(`sweep${index}`);
    return dropout(
      layerScope,
      bidirectionalGru2d(layerScope, batchNorm(layerScope.at('norm'), x), direction, width, cellSize),
      0.25,
    );
  }, patch);

const defineClassifier = (name: string, summary: string, defaultWidth: number, extractFeatures: FeatureExtractor) =>
  defineNetwork({
    summary: `Kugelman et al.: a patch classifier, ${summary}.`,
    options: z.strictObject({
      name: z.literal(name),
      patch: patchSizeSchema,
      width: z.int().min(1).default(defaultWidth),
    }),
    build: ({ patch, width }) => ({
      targets: ['retina', 'choroid'],
      multiple: 1,
      task: createPatchTask(parsePatchSize(patch)),
      forward: (scope, image) => ({
        classes: dense(scope.at('head'), extractFeatures(scope, image, width), PATCH_CLASSES.length),
      }),
    }),
  });

export const patchClassifiers = [
  defineClassifier('cifar-cnn', 'three 5 x 5 convolutions (CNN 1)', 32, extractCifarFeatures),
  defineClassifier('complex-cnn', 'five unpadded convolutions (CNN 2)', 32, extractComplexFeatures),
  defineClassifier('patch-rnn', 'four layers of bidirectional GRUs', 16, extractRecurrentFeatures),
];
