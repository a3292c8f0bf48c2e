import sharp from 'sharp';
import { encodeJpeg, encodePng, readPicture } from '../../src/formats/picture.ts';
import type { Scale } from '../../src/formats/scale.ts';
import { toGrey } from '../../src/imaging/grey.ts';
import { clamp, createPlane, cropPlane, cropPlaneMirrored, type Plane, type Size } from '../../src/imaging/plane.ts';

/** A way to save a scan that leaves its true measurements unchanged. */
export interface ScanVariant {
  name: string;
  extension: 'png' | 'jpg';
  encode(image: Plane): Promise<Buffer>;
  /** Defined if the variant changes the pixel scale. */
  getScale?(scale: Scale, size: Size): Scale;
}

const LANCZOS_RADIUS = 3;
const JPEG_QUALITY = 50;

const toPicture = ({ width, height, pixels }: Plane) => ({ width, height, channels: 1, samples: pixels });

export const encodePlane = (image: Plane): Promise<Buffer> => encodePng(toPicture(image));

export const readPlane = async (file: string): Promise<Plane> => toGrey(await readPicture(file));

const createPngVariant = (name: string, transform: (image: Plane) => Plane): ScanVariant => ({
  name,
  extension: 'png',
  encode: (image) => encodePlane(transform(image)),
});

/** A negative margin pads with black. */
const createCropVariant = (name: string, { left = 0, top = 0, right = 0, bottom = 0 }) =>
  createPngVariant(name, (image) =>
    cropPlane(image, { left, top, width: image.width - left - right, height: image.height - top - bottom }),
  );

/** `curve` maps [0, 1] into [0, 1]. */
function createGreyVariant(name: string, curve: (grey: number) => number): ScanVariant {
  const lookupTable = Uint8Array.from({ length: 256 }, (_, grey) => Math.round(255 * curve(grey / 255)));
  return createPngVariant(name, (image) => ({ ...image, pixels: image.pixels.map((grey) => lookupTable[grey]!) }));
}

function createResizeVariant(factor: number): ScanVariant {
  const getSize = ({ width, height }: Size) => ({
    width: Math.round(width * factor),
    height: Math.round(height * factor),
  });
  return {
    name: `resize-${factor}`,
    extension: 'png',
    encode: (image) =>
      sharp(image.pixels, { raw: { width: image.width, height: image.height, channels: 1 } })
        .resize({ ...getSize(image), fit: 'fill' })
        .toColourspace('b-w')
        .png({ compressionLevel: 1 })
        .toBuffer(),
    getScale: ({ x, y }, size) => ({
      x: (x * size.width) / getSize(size).width,
      y: (y * size.height) / getSize(size).height,
    }),
  };
}

/** The top and left margins are odd, so that the tissue moves against the pooling grid of any network. */
export const SCAN_VARIANTS: readonly ScanVariant[] = [
  createCropVariant('crop-top', { top: 7 }),
  createCropVariant('crop-bottom', { bottom: 13 }),
  createCropVariant('crop-columns', { left: 5, right: 6 }),
  createCropVariant('pad', { left: -9, top: -21, right: -9, bottom: -30 }),
  createGreyVariant('dim-0.5', (grey) => grey * 0.5),
  createGreyVariant('gamma-0.7', (grey) => grey ** 0.7),
  createGreyVariant('gamma-1.4', (grey) => grey ** 1.4),
  createResizeVariant(1.5),
  createResizeVariant(0.75),
  { name: `jpeg-${JPEG_QUALITY}`, extension: 'jpg', encode: (image) => encodeJpeg(toPicture(image), JPEG_QUALITY) },
  createPngVariant('mirror', (image) => cropPlaneMirrored(image, { ...image, left: 0, top: 0 })),
];

/** Interpolates linearly across each run of NaN, and repeats the first and last numbers to the ends. */
export function interpolateGaps(values: readonly number[]): number[] {
  const filled = [...values];
  let previousIndex = -1;
  for (const [index, value] of values.entries()) {
    if (Number.isNaN(value)) continue;
    const previous = values[previousIndex] ?? value;
    for (let gapIndex = previousIndex + 1; gapIndex < index; gapIndex++)
      filled[gapIndex] = previous + ((value - previous) * (gapIndex - previousIndex)) / (index - previousIndex);
    previousIndex = index;
  }
  return filled.fill(values[previousIndex] ?? NaN, previousIndex + 1);
}

const computeSinc = (x: number) => (x === 0 ? 1 : Math.sin(Math.PI * x) / (Math.PI * x));

/**
 * Multiplies each depth below `boundary` by `factor`. Uses a Lanczos kernel, since linear interpolation would blur the
 * speckle in periodic bands. Rows below the image are reflected. `boundary` has a row for each column, and no NaN.
 */
export function compressBelowBoundary(image: Plane, boundary: readonly number[], factor: number): Plane {
  const { width, height, pixels } = image;
  const result = createPlane(image);
  result.pixels.set(pixels);
  for (const [x, boundaryRow] of boundary.entries()) {
    for (let y = Math.max(0, Math.ceil(boundaryRow - 0.5)); y < height; y++) {
      const sourceY = boundaryRow + (y + 0.5 - boundaryRow) / factor - 0.5;
      let [weightedSum, weightSum] = [0, 0];
      for (let row = Math.floor(sourceY) - LANCZOS_RADIUS + 1; row < sourceY + LANCZOS_RADIUS; row++) {
        const weight = computeSinc(row - sourceY) * computeSinc((row - sourceY) / LANCZOS_RADIUS);
        weightedSum += weight * pixels[clamp(Math.min(row, 2 * height - 1 - row), 0, height - 1) * width + x]!;
        weightSum += weight;
      }
      result.pixels[y * width + x] = clamp(Math.round(weightedSum / weightSum), 0, 255);
    }
  }
  return result;
}
