import { z } from 'zod';
import { defineMap } from '../../graphs/stage.ts';
import { degradeScan } from '../../simulator/degrade.ts';
import { scans } from '../ports.ts';

const probability = z.number().min(0).max(1).default(0);
const factor = z.number().min(1).max(4).default(1);

export default defineMap({
  summary: 'Changes a scan at random as saving or exporting it might, and misstates its scale.',
  options: z.strictObject({
    grey: probability.describe('The probability of another grey curve, perhaps with noise.'),
    blur: probability.describe('The probability of the blur that resizing causes.'),
    marks: probability.describe('The probability of burned-in text, calipers or icons.'),
    jpeg: probability.describe('The probability of JPEG compression.'),
    cut: probability.describe('The probability of losing rows at the bottom.'),
    lateralError: factor.describe('The largest factor by which the lateral scale is misstated.'),
    axialError: factor.describe('The same for the axial scale.'),
  }),
  example: { grey: 0.5, jpeg: 0.3 },
  input: scans,
  output: scans,
  random: true,
  run: (scan, options, { random }) => degradeScan(scan, options, random),
});
