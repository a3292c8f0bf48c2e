import { z } from 'zod';
import { getScanGrid } from '../../choroid/scan.ts';
import { mapToReadGrid } from '../../choroid/transforms.ts';
import { defineMap } from '../../graphs/stage.ts';
import { roundSizeUp } from '../../models/inference/padding.ts';
import { crops, scans } from '../ports.ts';

export default defineMap({
  summary: 'Takes the whole scan as the crop, padded to the size of the largest in its data set.',
  options: z.strictObject({ multiple: z.int().min(1).default(16).describe('The padded sides are multiples of this.') }),
  input: scans,
  output: crops,

  run(scan, { multiple }) {
    const { size, scale } = mapToReadGrid(getScanGrid(scan));
    const { width, height } = scan.largestInSet ?? size;
    const paddedSize = roundSizeUp({ width: width / scale.x, height: height / scale.y }, multiple);
    return { scan, rectangle: { left: 0, top: 0, ...paddedSize } };
  },
});
