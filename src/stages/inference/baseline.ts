import { z } from 'zod';
import { findBaselineBoundaries } from '../../choroid/baseline.ts';
import { getScanGrid } from '../../choroid/scan.ts';
import { mapToReadGrid } from '../../choroid/transforms.ts';
import { defineMap } from '../../graphs/stage.ts';
import { scans, segmentations } from '../ports.ts';
import { maxStepOption } from '../options/max-step.ts';

export default defineMap({
  summary: "Finds the boundaries without a network, from the image's gradients and a graph search.",
  options: z.strictObject({ maxStep: maxStepOption }),
  input: scans,
  output: segmentations,

  run(scan, { maxStep }) {
    const startTime = performance.now();
    const boundaries = findBaselineBoundaries(scan, maxStep);
    const { width, height } = mapToReadGrid(getScanGrid(scan)).size;
    return {
      width,
      height,
      boundaries,
      targets: ['retina' as const, 'choroid' as const],
      seconds: (performance.now() - startTime) / 1000,
    };
  },
});
