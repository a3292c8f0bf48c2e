import * as tf from '@tensorflow/tfjs-core';
import { z } from 'zod';
import { dropBlock } from '../../nn/dropout.ts';
import { conv, halve, joinChannels, upConv } from '../../nn/layers.ts';
import { defineNetwork } from '../network.ts';
import type { Scope } from '../../nn/scope.ts';
import { createBaselineNetwork, baselineOptions, createWidthOption } from './khaing-blocks.ts';

const DEPTH = 3;

export const unetPlusPlus = defineNetwork({
  summary: "Zhou's U-Net++ at depth L3, with nested, dense skips. A baseline of Khaing et al.",
  options: z.strictObject({ name: z.literal('unet-plus-plus'), width: createWidthOption(32), ...baselineOptions }),
  build({ width, output, dropBlock: dropBlockOptions }) {
    const applyNode = (scope: Scope, x: tf.Tensor4D, level: number) =>
      ['a', 'b'].reduce(
        (y, name) =>
          tf.relu(
            dropBlock(scope.at(name), conv(scope.at(name), y, width * 2 ** level, { bias: true }), dropBlockOptions),
          ),
        x,
      );

    /** The nodes of one level, left to right. Each takes all earlier nodes of its level, and one of the next level. */
    function buildLevel(scope: Scope, x: tf.Tensor4D, level: number): tf.Tensor4D[] {
      const nodes = [applyNode(scope.at(`node${level}-0`), x, level)];
      for (const lowerNode of level < DEPTH ? buildLevel(scope, halve(nodes[0]!), level + 1) : []) {
        const nodeScope = scope.at(`node${level}-${nodes.length}`);
        nodes.push(
          applyNode(
            nodeScope,
            joinChannels(...nodes, upConv(nodeScope.at('rise'), lowerNode, width * 2 ** level)),
            level,
          ),
        );
      }
      return nodes;
    }
    return createBaselineNetwork(output, (scope, image) => buildLevel(scope, image, 0).at(-1)!);
  },
});
