import * as tf from '@tensorflow/tfjs-core';
import { z } from 'zod';
import type { DropBlockOptions } from '../../nn/dropout.ts';
import { joinChannels, upConv } from '../../nn/layers.ts';
import { defineNetwork } from '../network.ts';
import type { Scope } from '../../nn/scope.ts';
import { uShape, type Block } from '../../nn/u-shape.ts';
import {
  dropBlockOption,
  applyLogitHead,
  applyStandardBlock,
  applyConvUnit,
  createWidthOption,
} from './khaing-blocks.ts';

const LAYER_RATES = [1, 3, 5, 7, 9, 11];
const VESSEL_RATES = [1, 3, 5, 5, 3, 1];

/** The components that each of the paper's ablations keeps. Index 0 is the full network. */
const ABLATIONS = [
  { layerRates: LAYER_RATES, vesselRates: VESSEL_RATES, connected: true },
  { connected: true },
  { vesselRates: VESSEL_RATES, connected: true },
  { layerRates: LAYER_RATES, connected: true },
  { layerRates: LAYER_RATES, vesselRates: VESSEL_RATES, connected: false },
];

/** Without dilation `rates`, the bottleneck is a standard block. */
function applySegmentationModule(
  scope: Scope,
  image: tf.Tensor4D,
  width: number,
  dropBlockOptions: DropBlockOptions,
  rates?: number[],
): tf.Tensor4D {
  const applyLevelBlock: Block = (blockScope, x, level) =>
    applyStandardBlock(blockScope, x, width * 2 ** level, dropBlockOptions);
  const applyDilatedBlock: Block = (blockScope, x) =>
    rates!.reduce(
      (features, rate, index) =>
        joinChannels(
          features,
          applyConvUnit(blockScope.at(`dilated${index}`), features, 2 * width, dropBlockOptions, rate),
        ),
      x,
    );
  const rise: Block = (blockScope, x, level) => upConv(blockScope, x, width * 2 ** level);
  return applyLogitHead(
    scope,
    uShape(scope, image, {
      depth: 3,
      down: applyLevelBlock,
      bottom: rates ? applyDilatedBlock : applyLevelBlock,
      rise,
      up: applyLevelBlock,
    }),
  );
}

export const choroidnet = defineNetwork({
  summary:
    'Khaing et al.: a U-Net for the layer and one for the vessels in it, each with densely connected dilated convolutions.',
  options: z.strictObject({
    name: z.literal('choroidnet'),
    width: createWidthOption(32),
    ablation: z.int().min(0).max(4).default(0),
    dropBlock: dropBlockOption,
  }),
  build({ width, ablation, dropBlock }, labelledTargets) {
    const { layerRates, vesselRates, connected } = ABLATIONS[ablation]!;
    const hasVessels = labelledTargets.includes('vessels');
    return {
      targets: hasVessels ? ['choroid', 'vessels'] : ['choroid'],
      multiple: 8,
      forward(scope, image) {
        const choroid = applySegmentationModule(scope.at('layer'), image, width, dropBlock, layerRates);
        if (!hasVessels) return { choroid };
        const vesselInput = connected ? tf.mul<tf.Tensor4D>(image, tf.sigmoid(choroid)) : image;
        return {
          choroid,
          vessels: applySegmentationModule(scope.at('vessels'), vesselInput, width, dropBlock, vesselRates),
        };
      },
    };
  },
});
