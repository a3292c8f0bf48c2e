import { z } from 'zod';
import { TARGETS, targetsIn } from '../../choroid/labels.ts';
import { computeDigest } from '../../util/digest.ts';
import { InputError } from '../../util/errors.ts';
import { defineMap } from '../../graphs/stage.ts';
import { version } from '../../util/installation.ts';
import { inspections, references } from '../ports.ts';
import { loadScan } from '../../datasets/load-scan.ts';
import { requireLabels } from '../../choroid/require-labels.ts';

export default defineMap({
  summary: 'Reads each labelled scan once, and records its size and targets, or its error.',
  options: z.strictObject({}),
  input: references,
  output: inspections,

  async run(reference) {
    // A simulated scan is always valid, and rendering it here would double the simulation time of a long run.
    if (reference.kind === 'simulated')
      return {
        reference,
        ...reference.size,
        targets: [...TARGETS],
        digest: computeDigest(JSON.stringify([version, reference])),
      };
    try {
      const scan = await loadScan(reference);
      const { width, height, pixels } = requireLabels(scan);
      return { reference, width, height, targets: targetsIn(pixels), digest: computeDigest(scan.image.pixels, pixels) };
    } catch (error) {
      if (error instanceof InputError) return { problem: error.message };
      throw error;
    }
  },
});
