import { z } from 'zod';
import { createFrameEvidence } from '../../choroid/frame-evidence.ts';
import { mapSegmentationToSource } from '../../choroid/transforms.ts';
import { defineJoin } from '../../graphs/stage.ts';
import { getFrameMetadata } from '../../results/item-metadata.ts';
import { EVIDENCE_DIRECTORY } from '../../results/layout.ts';
import { stageFrame } from '../../results/staged-results.ts';
import { RunError } from '../../util/errors.ts';
import { inheritThicknessOption, resolveThicknessMethod, thicknessOption } from '../options/thickness.ts';
import { scans, segmentations, stagedFrames } from '../ports.ts';

export default defineJoin({
  summary: "Maps a scan's segmentation to the grid of its file, and writes it as evidence below evidence/.",
  options: z.strictObject({
    thickness: thicknessOption.describe('Accepted for older graphs. Set it on the measure stage instead.'),
  }),
  inputs: { scan: scans, segmentation: segmentations },
  output: stagedFrames,
  writes: [EVIDENCE_DIRECTORY],
  identity: inheritThicknessOption,

  prepare({ thickness }, context) {
    resolveThicknessMethod(thickness, context);
  },

  run(inputs, _, context) {
    const { image, segmentation, span } = mapSegmentationToSource(inputs.scan, inputs.segmentation);
    if (!segmentation.targets.includes('choroid'))
      throw new RunError('The model predicts vessels alone, so it has no boundaries to write.');
    return stageFrame(context.output, getFrameMetadata(context), createFrameEvidence(segmentation, span), image);
  },
});
