// Blocks and options shared by ChoroidNET and its baselines.
import * as tf from '@tensorflow/tfjs-core';
import { z } from 'zod';
import { batchNorm } from '../../nn/batch-norm.ts';
import { dropBlock, type DropBlockOptions } from '../../nn/dropout.ts';
import { conv } from '../../nn/layers.ts';
import type { Network } from '../network.ts';
import type { Scope } from '../../nn/scope.ts';

export const dropBlockOption = z
  .strictObject({ block: z.int().min(1).default(7), keep: z.number().gt(0).max(1).default(0.9) })
  .prefault({});

export const createWidthOption = (channels: number) => z.int().min(1).default(channels);

/** A baseline has one output, and is trained once for the layer and once for the vessels. */
export const baselineOptions = { output: z.enum(['layer', 'vessels']).default('layer'), dropBlock: dropBlockOption };

/** A 3 x 3 convolution, DropBlock, batch norm and ReLU. */
export function applyConvUnit(
  scope: Scope,
  x: tf.Tensor4D,
  channels: number,
  dropBlockOptions: DropBlockOptions,
  dilation = 1,
): tf.Tensor4D {
  return tf.relu(
    batchNorm(scope.at('norm'), dropBlock(scope, conv(scope, x, channels, { dilation, bias: true }), dropBlockOptions)),
  );
}

export const applyStandardBlock = (
  scope: Scope,
  x: tf.Tensor4D,
  channels: number,
  dropBlockOptions: DropBlockOptions,
  dilation = 1,
): tf.Tensor4D =>
  applyConvUnit(
    scope.at('b'),
    applyConvUnit(scope.at('a'), x, channels, dropBlockOptions, dilation),
    channels,
    dropBlockOptions,
    dilation,
  );

export const applyLogitHead = (scope: Scope, x: tf.Tensor4D): tf.Tensor4D =>
  conv(scope.at('head'), x, 1, { size: 1, bias: true });

export function createBaselineNetwork(
  output: 'layer' | 'vessels',
  extractFeatures: (scope: Scope, image: tf.Tensor4D) => tf.Tensor4D,
): Network {
  const target = output === 'layer' ? 'choroid' : 'vessels';
  return {
    targets: [target],
    multiple: 8,
    forward: (scope, image) => ({ [target]: applyLogitHead(scope, extractFeatures(scope, image)) }),
  };
}
