import * as tf from '@tensorflow/tfjs-core';
import { z } from 'zod';
import { REGIONS } from '../../choroid/labels.ts';
import { conv, convNormRelu, double, halve } from '../../nn/layers.ts';
import { defineNetwork } from '../network.ts';
import type { Scope } from '../../nn/scope.ts';

/** Predicts each 2 x 2 block of pixels from one position of the half-size map. */
const applyHead = (scope: Scope, x: tf.Tensor4D, classCount: number) =>
  tf.depthToSpace(conv(scope, x, 4 * classCount, { size: 1, bias: true }), 2);

export const compactUnet = defineNetwork({
  summary: 'A fast U-Net: nothing runs at full resolution, and dilated convolutions give it the whole scan as context.',
  options: z.strictObject({
    name: z.literal('compact-unet'),
    widths: z.array(z.int().min(1)).min(1).max(7).default([16, 32, 48, 64, 96]),
    dilations: z.array(z.int().min(1)).default([2, 4]),
  }),
  build: ({ widths, dilations }, targets) => ({
    targets,
    multiple: 2 ** widths.length,
    forward(scope, image) {
      let x: tf.Tensor4D = tf.sub(tf.mul(image, 4), 1);
      const skips = widths.map((width, level) => {
        const blockScope = scope.at(`down${level}`);
        x =
          level === 0
            ? convNormRelu(blockScope.at('a'), x, width, { size: 4, stride: 2 })
            : convNormRelu(blockScope.at('a'), halve(x), width);
        return (x = convNormRelu(blockScope.at('b'), x, width));
      });
      dilations.forEach((dilation, index) => {
        x = tf.add(x, convNormRelu(scope.at(`context${index}`), x, x.shape[3], { dilation }));
      });
      for (let level = widths.length - 2; level >= 0; level--) {
        const [blockScope, width] = [scope.at(`up${level}`), widths[level]!];
        const merged = tf.add<tf.Tensor4D>(double(conv(blockScope.at('narrow'), x, width, { size: 1 })), skips[level]!);
        x = convNormRelu(blockScope, merged, width);
      }
      return {
        regions: applyHead(scope.at('regions'), x, REGIONS.length),
        vessels: targets.includes('vessels') ? applyHead(scope.at('vessels'), x, 1) : undefined,
        fovea: targets.includes('fovea') ? applyHead(scope.at('fovea'), x, 1) : undefined,
      };
    },
  }),
});
