// A custom preprocessing stage. examples/denoise.graph.json runs it before the baseline, which needs no model.
import { createPlane, defineMap, ports, withStep, z } from 'choroid-pipeline';

const denoise = defineMap({
  summary: 'Replaces each pixel by the median of its neighbours in the row.',
  options: z.strictObject({ reach: z.int().min(1).default(2).describe('Columns to each side.') }),
  input: ports.scans,
  output: ports.scans,
  run(scan, { reach }) {
    const { width, pixels } = scan.image;
    const image = createPlane(scan.image);
    for (let index = 0; index < pixels.length; index++) {
      const radius = Math.min(reach, index % width, width - 1 - (index % width));
      image.pixels[index] = pixels.subarray(index - radius, index + radius + 1).toSorted()[radius]!;
    }
    return withStep({ ...scan, image }, 'denoise', { reach });
  },
});

export const stages = { denoise };
