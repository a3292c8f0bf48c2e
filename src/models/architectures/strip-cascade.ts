import * as tf from '@tensorflow/tfjs-core';
import { z } from 'zod';
import { CHOROID, SCLERA } from '../../choroid/labels.ts';
import { preprocessingSchema } from '../../choroid/preprocessing.ts';
import type { Scope } from '../../nn/scope.ts';
import { defineNetwork } from '../network.ts';
import { createCascadeTask, RETINA_SHRINK_FACTOR, splitStackedPlanes } from '../tasks/cascade.ts';
import { decodeColumnDistributions } from '../tasks/column-distributions.ts';
import { sliceRegionChannel } from '../tasks/dense-heads.ts';
import { compactUnet } from './compact-unet.ts';

/** The errors of neighbouring pixels correlate, so each pixel's log-odds count only in part. */
const LOG_ODDS_PER_EVIDENCE = 12;

export const stripCascade = defineNetwork({
  summary: 'Two compact U-Nets: one finds the ILM, BM and fovea, the other the CSI and vessels in a strip below BM.',
  options: z.strictObject({
    name: z.literal('strip-cascade'),
    widths: z.array(z.int().min(1)).min(1).max(5).default([16, 32, 64, 96, 128]),
    dilations: z.array(z.int().min(1)).default([2, 4, 1]),
  }),
  preprocessing: preprocessingSchema.parse([{ step: 'standardize' }, { step: 'strip' }]),
  build({ widths, dilations }, targets) {
    const retinaTargets = targets.filter((target) => target !== 'vessels');
    const retinaNetwork = compactUnet.build({ name: 'compact-unet', widths, dilations }, retinaTargets);
    const choroidNetwork = compactUnet.build(
      { name: 'compact-unet', widths, dilations },
      targets.filter((target) => target !== 'fovea'),
    );
    const { multiple } = retinaNetwork;
    const task = createCascadeTask(targets, multiple);
    const window: [number, number] = [RETINA_SHRINK_FACTOR.y, RETINA_SHRINK_FACTOR.x];
    const forwardRetina = (scope: Scope, image: tf.Tensor4D) =>
      retinaNetwork.forward(scope.at('retina'), tf.avgPool(image, window, window, 'valid'));

    function forwardChoroid(scope: Scope, strip: tf.Tensor4D) {
      const { regions, vessels } = choroidNetwork.forward(scope.at('choroid'), strip);
      const logOdds = tf.sub(sliceRegionChannel(regions!, CHOROID), sliceRegionChannel(regions!, SCLERA));
      return { csi: tf.tanh(tf.div(logOdds, LOG_ODDS_PER_EVIDENCE)), vessels };
    }

    return {
      targets,
      multiple,
      task,
      parts: {
        retina: { multiple: RETINA_SHRINK_FACTOR.x * multiple, forward: forwardRetina, decode: task.decode },
        choroid: { multiple, forward: forwardChoroid, decode: decodeColumnDistributions },
      },
      forward(scope, stacked) {
        const [strip, patch] = splitStackedPlanes(stacked);
        return { ...forwardRetina(scope, patch), ...forwardChoroid(scope, strip) };
      },
    };
  },
});
