import { z } from 'zod';
import { getPatchSteps, preprocessPatch, preprocessScan, preprocessingSchema } from '../../choroid/preprocessing.ts';
import type { PreprocessingStep } from '../../choroid/preprocessing-step.ts';
import { defineMap } from '../../graphs/stage.ts';
import { scans } from '../ports.ts';

/** Undefined for an invalid `network` too, which the train stage reports. */
async function findNetworkSteps(network: unknown, steps: PreprocessingStep[]) {
  const { findRequiredSteps, networkSchema } = await import('../../models/architectures/index.ts');
  const config = networkSchema.safeParse(network).data;
  return config && findRequiredSteps(config, steps);
}

export default defineMap({
  summary: 'Prepares a scan for a network. A model that is trained on it stores the steps.',
  options: z.strictObject({
    steps: preprocessingSchema.default([]).describe('Applied in order.'),
    part: z
      .enum(['all', 'scan', 'patch'])
      .default('all')
      .describe('In training: the steps before tile or strip, for scans, or the rest, for patches.'),
    model: z.string().optional().describe("A model's directory. Its steps are used instead."),
    network: z
      .json()
      .optional()
      .describe('The network to train. If the steps lack one that it needs, its own steps are used instead.'),
  }),
  example: { steps: [{ step: 'shrink', rows: 512 }] },
  input: scans,
  output: scans,
  // The train stage has the network too. Omitting it here lets a checkpoint of release 0.1.0 resume.
  identity: (rawOptions) => rawOptions && { ...rawOptions, network: undefined },

  async prepare({ steps, part, model, network }) {
    // Imported here, so that the pool's threads never load TensorFlow.js.
    const givenSteps =
      model === undefined
        ? steps
        : (await (await import('../../models/model.ts')).readModelDescription(model)).preprocessing;
    const allSteps = (network === undefined ? undefined : await findNetworkSteps(network, givenSteps)) ?? givenSteps;
    const patchSteps = getPatchSteps(allSteps);
    const scanSteps = allSteps.slice(0, allSteps.length - patchSteps.length);
    return { part, steps: { all: allSteps, patch: patchSteps, scan: scanSteps }[part] };
  },

  run: (scan, { part, steps }) => (part === 'patch' ? preprocessPatch : preprocessScan)(scan, steps),
});
