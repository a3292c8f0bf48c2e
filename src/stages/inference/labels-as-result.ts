import { z } from 'zod';
import { extractBoundaries } from '../../choroid/labelled-boundaries.ts';
import { CHOROID, isIn, targetsIn, VESSEL } from '../../choroid/labels.ts';
import { getScanGrid } from '../../choroid/scan.ts';
import { defineMap } from '../../graphs/stage.ts';
import { createPlane } from '../../imaging/plane.ts';
import { scans, segmentations } from '../ports.ts';
import { requireLabels } from '../../choroid/require-labels.ts';

export default defineMap({
  summary: "Presents a scan's labels as a segmentation, so that they can be scored against other labels.",
  options: z.strictObject({}),
  input: scans,
  output: segmentations,

  run(scan) {
    const labels = requireLabels(scan);
    const createBinaryMap = (predicate: (label: number) => boolean) => {
      const plane = createPlane(labels);
      plane.pixels.set(labels.pixels.map((label) => (predicate(label) ? 255 : 0)));
      return plane;
    };
    // Labels without choroid pixels assert that there is no choroid, so that target is always scored.
    const targets = [...new Set([...targetsIn(labels.pixels), 'choroid' as const])];
    const vessels = targets.includes('vessels') ? createBinaryMap((label) => (label & VESSEL) !== 0) : undefined;
    const prediction = {
      probabilities: { choroid: createBinaryMap((label) => isIn(label, CHOROID)), vessels },
      ...getScanGrid(scan),
    };
    return {
      width: labels.width,
      height: labels.height,
      boundaries: extractBoundaries(labels),
      vessels,
      targets,
      prediction,
    };
  },
});
