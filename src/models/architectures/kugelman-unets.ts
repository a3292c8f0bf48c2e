import * as tf from '@tensorflow/tfjs-core';
import { z } from 'zod';
import { REGIONS } from '../../choroid/labels.ts';
import { dropout } from '../../nn/dropout.ts';
import { bidirectionalGru2d } from '../../nn/gru.ts';
import { conv, convNormRelu, dense, double } from '../../nn/layers.ts';
import { defineNetwork } from '../network.ts';
import type { Scope } from '../../nn/scope.ts';
import { uShape, type Block } from '../../nn/u-shape.ts';

const DEPTH = 4;

type Excitation = (scope: Scope, x: tf.Tensor4D) => tf.Tensor4D;

const applyChannelExcitation: Excitation = (scope, x) => {
  const [batch, , , channels] = x.shape;
  const squeezed = tf.relu(dense(scope.at('squeeze'), tf.mean(x, [1, 2]), Math.ceil(channels / 2), false));
  return tf.mul(
    x,
    tf.reshape(tf.sigmoid(dense(scope.at('excite'), squeezed, channels, false)), [batch, 1, 1, channels]),
  );
};
const applySpatialExcitation: Excitation = (scope, x) =>
  tf.mul(x, tf.sigmoid(conv(scope.at('spatial'), x, 1, { size: 1 })));
const applyBothExcitations: Excitation = (scope, x) =>
  tf.maximum(applyChannelExcitation(scope, x), applySpatialExcitation(scope, x));

interface Variant {
  residual?: boolean;
  recurrent?: boolean;
  excite?: Excitation;
}

const defineVariant = (name: string, summary: string, { residual, recurrent, excite = (_, x) => x }: Variant) =>
  defineNetwork({
    summary: `Kugelman et al.: ${summary}.`,
    options: z.strictObject({
      name: z.literal(name),
      width: z.int().min(1).default(8),
      dropout: z.number().min(0).lt(1).default(0.5),
    }),
    build({ width, dropout: dropoutRate }, labelledTargets) {
      const applyConvUnit = (scope: Scope, x: tf.Tensor4D, level: number, size = 3) =>
        convNormRelu(scope, x, width * 2 ** level, { size, bias: true });
      const applyConvBlock: Block = (scope, x, level) => {
        const first = applyConvUnit(scope.at('a'), x, level);
        const second = applyConvUnit(scope.at('b'), first, level);
        return residual ? tf.add(first, applyConvUnit(scope.at('c'), second, level)) : second;
      };
      const applyRecurrentBlock: Block = (scope, x, level) =>
        (['vertical', 'horizontal'] as const).reduce(
          (y, direction) => bidirectionalGru2d(scope.at(direction), y, direction, width * 2 ** (level - 1)),
          x,
        );
      const block: Block = (scope, x, level) => excite(scope, applyConvBlock(scope, x, level));
      const bottom: Block = (scope, x, level) =>
        dropout(scope, (recurrent ? applyRecurrentBlock : applyConvBlock)(scope, x, level), dropoutRate);
      const rise: Block = (scope, x, level) => applyConvUnit(scope, double(x), level, 2);
      return {
        targets: labelledTargets.filter((target) => target === 'retina' || target === 'choroid'),
        multiple: 2 ** DEPTH,
        forward(scope, image) {
          const features = uShape(scope, image, { depth: DEPTH, down: block, bottom, rise, up: block });
          return { regions: conv(scope.at('head'), features, REGIONS.length, { size: 1, bias: true }) };
        },
      };
    },
  });

export const kugelmanUnets = [
  defineVariant('unet', 'the standard U-Net', {}),
  defineVariant('unet-residual', 'a U-Net of residual blocks', { residual: true }),
  defineVariant('unet-rnn', 'a U-Net with GRUs at the bottom', { recurrent: true }),
  defineVariant('unet-cse', 'a U-Net with channel excitation', { excite: applyChannelExcitation }),
  defineVariant('unet-sse', 'a U-Net with spatial excitation', { excite: applySpatialExcitation }),
  defineVariant('unet-scse', 'a U-Net with spatial and channel excitation', { excite: applyBothExcitations }),
  defineVariant('unet-combined', 'a U-Net with residual blocks, GRUs and both excitations', {
    residual: true,
    recurrent: true,
    excite: applyBothExcitations,
  }),
];
