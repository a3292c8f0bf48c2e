import type { Scan } from '../choroid/scan.ts';
import { estimateSpacing } from '../choroid/standardize/standard-grid.ts';
import { decodePicture, encodeJpeg } from '../formats/picture.ts';
import { changeIntensity } from '../imaging/intensity.ts';
import { padOrCropPlane, type Plane } from '../imaging/plane.ts';
import { resampleImage } from '../imaging/resample.ts';
import type { Random } from '../util/random.ts';
import { copyWithMarks } from './marks.ts';

/** The probability of each change, and the largest factors by which the stated scale is wrong. */
export interface Degradation {
  grey: number;
  blur: number;
  marks: number;
  jpeg: number;
  cut: number;
  lateralError: number;
  axialError: number;
}

const JPEG_QUALITY_RANGE = [45, 95] as const;

function changeGreyCurve(image: Plane, random: Random): Plane {
  const gain = random.logUniform(0.35, 1.25);
  const noise = random.chance(0.3) ? gain * random.uniform(0, 0.025) : 0;
  const offset = random.chance(0.3) ? gain * random.within(0.05) : 0;
  return changeIntensity(image, { gamma: random.logUniform(0.65, 1.5), gain, offset, noise }, random);
}

async function compressAsJpeg({ width, height, pixels }: Plane, quality: number): Promise<Plane> {
  const { samples } = await decodePicture(await encodeJpeg({ width, height, channels: 1, samples: pixels }, quality));
  return { width, height, pixels: samples as Uint8Array };
}

/** A scan as it might have been saved another way. Every remaining pixel keeps its position and its label. */
export async function degradeScan(scan: Scan, degradation: Degradation, random: Random): Promise<Scan> {
  const { lateralError, axialError } = degradation;
  const { x, y } = scan.spacingUm ?? estimateSpacing(scan.image);
  // The product of two draws makes small errors more common than large ones.
  const drawError = (limit: number) => limit ** ((random.within(1) + random.within(1)) / 2);
  const spacingUm = { x: x * drawError(lateralError), y: y * drawError(axialError) };
  let { image, labels } = scan;
  if (random.chance(degradation.cut)) {
    const size = { width: image.width, height: Math.ceil(image.height * random.uniform(0.55, 1)) };
    [image, labels] = [padOrCropPlane(image, size), labels && padOrCropPlane(labels, size)];
  }
  if (random.chance(degradation.marks)) image = copyWithMarks(image, random);
  if (random.chance(degradation.blur)) image = resampleImage(image, { ...image, left: 0, top: 0, stepX: 1, stepY: 1 });
  if (random.chance(degradation.grey)) image = changeGreyCurve(image, random);
  if (random.chance(degradation.jpeg))
    image = await compressAsJpeg(image, Math.round(random.uniform(...JPEG_QUALITY_RANGE)));
  return { ...scan, image, labels, spacingUm };
}
