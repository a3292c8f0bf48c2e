import * as tf from '@tensorflow/tfjs-core';
import { z } from 'zod';
import { batchNorm } from '../../nn/batch-norm.ts';
import { dropBlock } from '../../nn/dropout.ts';
import { conv, double } from '../../nn/layers.ts';
import { defineNetwork } from '../network.ts';
import type { Scope } from '../../nn/scope.ts';
import { uShape, type Block } from '../../nn/u-shape.ts';
import { createBaselineNetwork, baselineOptions, createWidthOption } from './khaing-blocks.ts';

export const resunet = defineNetwork({
  summary:
    "Zhang's U-Net of pre-activation residual units, with strides in place of pooling. A baseline of Khaing et al.",
  options: z.strictObject({ name: z.literal('resunet'), width: createWidthOption(48), ...baselineOptions }),
  build({ width, output, dropBlock: dropBlockOptions }) {
    function applyResidualUnit(
      scope: Scope,
      x: tf.Tensor4D,
      level: number,
      stride: number,
      isImage = false,
    ): tf.Tensor4D {
      const channels = width * 2 ** level;
      const applyActivation = (name: string, y: tf.Tensor4D) => tf.relu(batchNorm(scope.at(name), y));
      const applyConvolution = (name: string, y: tf.Tensor4D, convStride: number) =>
        dropBlock(
          scope.at(name),
          conv(scope.at(name), y, channels, { stride: convStride, bias: true }),
          dropBlockOptions,
        );
      const first = applyConvolution('a', isImage ? x : applyActivation('a-norm', x), stride);
      return tf.add(
        applyConvolution('b', applyActivation('b-norm', first), 1),
        conv(scope.at('shortcut'), x, channels, { size: 1, stride, bias: true }),
      );
    }
    const down: Block = (scope, x, level) => applyResidualUnit(scope, x, level, level === 0 ? 1 : 2, level === 0);
    const up: Block = (scope, x, level) => applyResidualUnit(scope, x, level, 1);
    return createBaselineNetwork(output, (scope, image) =>
      uShape(scope, image, { depth: 3, down, bottom: down, rise: (_, x) => double(x), up, descend: (x) => x }),
    );
  },
});
