import { z } from 'zod';
import { CHOROID, isIn } from '../../choroid/labels.ts';
import type { Scan } from '../../choroid/scan.ts';
import { defineMap } from '../../graphs/stage.ts';
import { clamp } from '../../imaging/plane.ts';
import type { Random } from '../../util/random.ts';
import { crops, scans } from '../ports.ts';

const MAX_ATTEMPTS = 2000;
/** The maximum offset of the sampled pixel from the patch's centre, as a fraction of the patch's size. */
const MAX_CENTRE_OFFSET = 0.4;

/** A random pixel. With `inChoroid`, it retries up to MAX_ATTEMPTS times to find a choroid pixel. */
function samplePixel({ image, labels }: Scan, inChoroid: boolean, random: Random): { x: number; y: number } {
  let index = random.below(image.pixels.length);
  if (labels && inChoroid) {
    for (let attempt = 0; attempt < MAX_ATTEMPTS && !isIn(labels.pixels[index]!, CHOROID); attempt++)
      index = random.below(image.pixels.length);
  }
  return { x: index % image.width, y: Math.floor(index / image.width) };
}

const sideLength = z.int().min(8).max(4096);

export default defineMap({
  summary: 'Chooses a random rectangle of a scan. No pixel is copied until the warp stage.',
  options: z.strictObject({
    width: sideLength.default(256).describe('Columns.'),
    height: sideLength.default(256).describe('Rows.'),
    onChoroid: z
      .number()
      .min(0)
      .max(1)
      .default(0.75)
      .describe('The fraction of patches that are placed on the choroid.'),
  }),
  input: scans,
  output: crops,
  random: true,

  run(scan, { width, height, onChoroid }, { random }) {
    const { x, y } = samplePixel(scan, random.chance(onChoroid), random);
    const chooseStart = (point: number, length: number, imageLength: number) => {
      const maxOffset = imageLength - length;
      return clamp(
        Math.round(point - length * (0.5 + random.within(MAX_CENTRE_OFFSET))),
        Math.min(0, maxOffset),
        Math.max(0, maxOffset),
      );
    };
    return {
      scan,
      rectangle: {
        left: chooseStart(x, width, scan.image.width),
        top: chooseStart(y, height, scan.image.height),
        width,
        height,
      },
    };
  },
});
