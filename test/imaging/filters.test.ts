import { expect, test } from 'vitest';
import { preprocessScan, preprocessingSchema } from '../../src/choroid/preprocessing.ts';
import { unprocessedScan } from '../../src/choroid/scan.ts';
import { compensateAttenuation } from '../../src/imaging/attenuation.ts';
import { applyClahe } from '../../src/imaging/clahe.ts';
import { detectSobelEdges } from '../../src/imaging/edges.ts';
import { cropPlane } from '../../src/imaging/plane.ts';
import { blendTiles, splitIntoTiles } from '../../src/imaging/tiles.ts';
import references from '../fixtures/references.json' with { type: 'json' };
import { generatePlane } from '../support/planes.ts';

const decodePlane = ({ width, height, hex }: { width: number; height: number; hex: string }) => ({
  width,
  height,
  pixels: Uint8Array.from(Buffer.from(hex, 'hex')),
});
const pattern = generatePlane(70, 45, (x, y) => (x * 37 + y * y) % 251);

test.each(references.clahe)(
  'NGC-CLAHE on a grid of $grid equals OpenCV, except for the rounding of ties',
  ({ image, expected, grid, clipLimit }) => {
    const expectedPixels = decodePlane(expected).pixels;
    const errors = Array.from(applyClahe(decodePlane(image), { gamma: 0.95, clipLimit, grid }).pixels, (value, index) =>
      Math.abs(value - expectedPixels[index]!),
    );
    expect(Math.max(...errors)).toBeLessThanOrEqual(1);
    expect(errors.filter(Boolean).length / errors.length).toBeLessThan(0.1);
  },
);

test.each(references.compensation)(
  "compensation with exponent $exponent equals Girard's formula in NumPy",
  ({ image, expected, exponent }) => {
    expect(compensateAttenuation(decodePlane(image), exponent, 0)).toEqual(decodePlane(expected));
  },
);

test('compensation equalises uniform tissue with and without a shadow, and its floor keeps deep noise dark', () => {
  const attenuated = generatePlane(2, 400, (x, y) =>
    Math.max(8, Math.round((x === 0 ? 250 : 150) * Math.exp(-y / 80))),
  );
  const { pixels } = compensateAttenuation(attenuated, 2, 0.001);
  const expected = 255 * (1 - Math.exp(-8 / 80)) ** 0.25;
  for (const value of pixels.subarray(0, 80)) expect(Math.abs(value - expected)).toBeLessThan(2.5);
  expect(pixels.at(-1)).toBeLessThan(5);
});

test('constant and very small images stay constant after filtering', () => {
  const black = generatePlane(3, 3, () => 0);
  expect(compensateAttenuation(black, 2, 0)).toEqual(black);
  const narrow = generatePlane(1, 3, () => 9);
  const { pixels } = applyClahe(narrow, { gamma: 0.95, clipLimit: 2, grid: 8 });
  expect([...pixels]).toEqual([pixels[0], pixels[0], pixels[0]]);
});

test("edges are OpenCV's Sobel filter, centred on the edge between two rows", () => {
  expect(detectSobelEdges(decodePlane(references.sobel.image), 1)).toEqual(decodePlane(references.sobel.expected));
  const stepImage = generatePlane(1, 6, (_, y) => (y < 3 ? 255 : 0));
  expect([...detectSobelEdges(stepImage, -1).pixels]).toEqual([0, 0, 128, 255, 128, 0]);
});

test.each([
  { width: 32, height: 16 },
  { width: 96, height: 40 },
])('tiles of $width x $height blend back into the image', (size) => {
  expect(blendTiles(splitIntoTiles(pattern, size, 0.5), pattern)).toEqual(pattern);
});

test('a tile of a whole scan is preprocessed as the same patch is in training', () => {
  const steps = preprocessingSchema.parse([{ step: 'tile', width: 32, height: 32 }, { step: 'clahe' }]);
  const { tiles } = preprocessScan(unprocessedScan(pattern), steps);
  expect(tiles!.map(({ left, top }) => `${left},${top}`).join(' ')).toBe('0,0 13,0 25,0 38,0 0,13 13,13 25,13 38,13');
  const patch = cropPlane(pattern, { left: 25, top: 13, width: 32, height: 32 });
  expect(tiles![6]!.image).toEqual(preprocessScan(unprocessedScan(patch), steps).image);
  expect(tiles![6]!.image).not.toEqual(patch);
});
