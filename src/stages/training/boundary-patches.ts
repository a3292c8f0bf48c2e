import { z } from 'zod';
import { extractBoundaryPatches, patchSizeSchema, parsePatchSize } from '../../choroid/boundary-patches.ts';
import { defineMap } from '../../graphs/stage.ts';
import { patchSets, scans } from '../ports.ts';
import { requireLabels } from '../../choroid/require-labels.ts';

export default defineMap({
  summary:
    "Extracts three boundary patches and one of background from each column. A scan's columns are divided among its repeats.",
  options: z.strictObject({ size: patchSizeSchema.describe('Height by width.') }),
  input: scans,
  output: patchSets,
  random: true,

  run: (scan, { size }, { random, repeat }) => ({
    ...extractBoundaryPatches(scan.image, requireLabels(scan), parsePatchSize(size), random, repeat),
    preprocessing: scan.preprocessing,
  }),
});
