import { z } from 'zod';
import { describeFrames } from '../../choroid/frame-metadata.ts';
import { SkippedInputError } from '../../util/errors.ts';
import { describeImplausibleScale, isPlausibleScale } from '../../formats/scale.ts';
import { openScanFile } from '../../formats/scans/open-scan-file.ts';
import { defineExpand } from '../../graphs/stage.ts';
import type { ScanReference } from '../../datasets/scan-reference.ts';
import { getFileMetadata } from '../../results/item-metadata.ts';
import { references, scanFiles } from '../ports.ts';
import { cropOption, numberListOption } from '../options/crop.ts';

const scale = numberListOption
  .refine(
    (sizes) => sizes.length === 2 && sizes.every((size) => size > 0),
    'Expected two positive numbers, such as 11.49,3.87',
  )
  .transform(([x, y]) => ({ x: x!, y: y! }))
  .refine(isPlausibleScale, { error: ({ input }) => describeImplausibleScale(input as never) });

export default defineExpand({
  summary: 'Opens each file and lists its B-scans, each with its scale, eye and position.',
  options: z.strictObject({
    scale: scale.optional().describe('Micrometres for each pixel, lateral,axial, for files that have no scale.'),
    crop: cropOption.optional().describe('The part of each plain picture that is the scan: left,top,width,height.'),
  }),
  input: scanFiles,
  output: references,

  async *run(item, options) {
    const { key, value: file } = item;
    if (file.skipReason) throw new SkippedInputError(file.skipReason);
    const acquisitions = await openScanFile(file.path);
    const frameCount = acquisitions.reduce((sum, { framePositions }) => sum + framePositions.length, 0);
    let frameIndex = 0;
    for (const acquisition of acquisitions) {
      const frameMetadata = describeFrames(getFileMetadata(item), acquisition, frameIndex, options.scale).values();
      const readOptions = acquisition.isPlainImage ? { crop: options.crop, mayHoldFundus: true } : {};
      for await (const frame of acquisition.frames) {
        const value: ScanReference = { kind: 'file', frame, ...readOptions };
        const metadata = { ...frameMetadata.next().value, isLastInFile: frameIndex === frameCount - 1 };
        yield { key: frameIndex === 0 ? key : `${key}#${frameIndex}`, epoch: 0, metadata, value };
        frameIndex++;
      }
    }
  },
});
