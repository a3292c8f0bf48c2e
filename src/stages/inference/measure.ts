import { z } from 'zod';
import type { MeasurementMethod } from '../../choroid/measure/record.ts';
import { defineScatter } from '../../graphs/stage.ts';
import { formatModelName } from '../../models/run-models.ts';
import { MAPS_DIRECTORY, SCANS_DIRECTORY } from '../../results/layout.ts';
import { mergeMeasuredFrames, writeAcquisitionResults, writeFrameResults } from '../../results/staged-results.ts';
import { cropOption } from '../options/crop.ts';
import { resolveThicknessMethod, thicknessOption } from '../options/thickness.ts';
import { acquisitions, tableRows } from '../ports.ts';

export default defineScatter({
  summary:
    "Fuses and measures each frame's evidence, then finds the fovea and measures the acquisition. Writes below scans/ and maps/.",
  options: z.strictObject({
    width: z.number().min(100).max(20_000).default(3000).describe('The width around the fovea, in micrometres.'),
    thickness: thicknessOption.describe('Vertical, which is the default, or perpendicular to BM.'),
    model: z.string().optional().describe("The model's directory. The tables record its name and digest."),
    crop: cropOption.optional().describe('The crop that the frames stage used. The ledger records it for reviews.'),
    time: z.boolean().default(false).describe('Fill in the time of acquisition.'),
  }),
  input: acquisitions,
  output: tableRows,
  writes: [SCANS_DIRECTORY, MAPS_DIRECTORY],

  async prepare({ width, thickness, model, crop, time }, context) {
    const method: MeasurementMethod = { width, thickness: resolveThicknessMethod(thickness, context), crop };
    if (model !== undefined) {
      const { readModelOnce } = await import('../../models/model-cache.ts');
      method.model = formatModelName(await readModelOnce(model, context));
    }
    return { method, includeTime: time };
  },

  split: ({ frames }) => frames,
  runPart: (frame, { method }, { output }) => writeFrameResults(output, frame, method.thickness),
  merge: mergeMeasuredFrames,
  run: (acquisition, { method, includeTime }, { output }) =>
    writeAcquisitionResults(output, acquisition, method, includeTime),
});
