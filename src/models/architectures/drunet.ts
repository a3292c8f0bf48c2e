import * as tf from '@tensorflow/tfjs-core';
import { z } from 'zod';
import { batchNorm } from '../../nn/batch-norm.ts';
import { conv, double } from '../../nn/layers.ts';
import { defineNetwork } from '../network.ts';
import { uShape, type Block } from '../../nn/u-shape.ts';
import { createBaselineNetwork, baselineOptions, applyStandardBlock, createWidthOption } from './khaing-blocks.ts';

export const drunet = defineNetwork({
  summary: "Devalla's dilated residual U-Net, of one width throughout. A baseline of Khaing et al.",
  options: z.strictObject({ name: z.literal('drunet'), width: createWidthOption(16), ...baselineOptions }),
  build({ width, output, dropBlock }) {
    const applyBlock: Block = (scope, x, level) => {
      const y = applyStandardBlock(scope, x, width, dropBlock, 2 ** level);
      if (level === 0) return y;
      return tf.add(
        y,
        batchNorm(scope.at('shortcut-norm'), conv(scope.at('shortcut'), x, width, { size: 1, bias: true })),
      );
    };
    return createBaselineNetwork(output, (scope, image) =>
      uShape(scope, image, {
        depth: 3,
        down: applyBlock,
        bottom: applyBlock,
        rise: (_, x) => double(x),
        up: applyBlock,
      }),
    );
  },
});
