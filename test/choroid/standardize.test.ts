import { describe, expect, test } from 'vitest';
import { extractBoundaries } from '../../src/choroid/labelled-boundaries.ts';
import { getScanGrid, type Scan } from '../../src/choroid/scan.ts';
import { estimateSpacing, standardizeImage } from '../../src/choroid/standardize/standard-grid.ts';
import { standardizeScan } from '../../src/choroid/standardize/standardize-scan.ts';
import { mapToSource } from '../../src/choroid/transforms.ts';
import { cropPlane, cropPlaneMirrored, type Plane } from '../../src/imaging/plane.ts';
import { simulateScan } from '../../src/simulator/simulate.ts';
import { mean } from '../../src/statistics/descriptive.ts';
import { Random } from '../../src/util/random.ts';
import { generatePlane } from '../support/planes.ts';

const TARGET_UM = { x: 11.5, y: 3.9 };
const simulate = (width: number, height: number) => simulateScan({ width, height }, new Random('standardize'));
const scan = await simulate(512, 496);
const whole = { left: 0, top: 0, width: 512, height: 496 };
const standardize = (image: Plane) => standardizeImage(image, TARGET_UM, scan.spacingUm).image;
const mapPixels = (image: Plane, map: (value: number) => number) => ({ ...image, pixels: image.pixels.map(map) });

/** Over the pixels that both images recorded. */
function computeMeanDifference(first: Plane, second: Plane): number {
  expect(second.width).toBe(first.width);
  const differences = Array.from(first.pixels, (value, index) =>
    value && second.pixels[index] ? Math.abs(value - second.pixels[index]) : NaN,
  );
  return mean(differences.filter(Number.isFinite));
}

describe('a standardised scan', () => {
  const expected = standardize(scan.image);
  const blackPadded = cropPlane(scan.image, { left: -9, top: -13, width: 540, height: 530 });

  test.each([
    ['cut at the top', cropPlane(scan.image, { ...whole, top: 7, height: 489 }), 0.2],
    ['padded with black', blackPadded, 0.2],
    ['mirrored', cropPlaneMirrored(scan.image, whole), 0.01],
    ['dimmed', mapPixels(scan.image, (value) => Math.round(value / 2)), 1],
  ])('is the same after it is %s', (_, image, tolerance) => {
    expect(computeMeanDifference(expected, standardize(image))).toBeLessThan(tolerance);
  });

  test('is the same with a white margin, also after dimming', () => {
    const withMargin = generatePlane(512, 520, (x, y) => (y < 496 ? scan.image.pixels[512 * y + x]! : 255));
    withMargin.pixels[withMargin.pixels.length - 1] = 254;
    const dimmed = mapPixels(withMargin, (value) => Math.round(value / 2));
    expect(computeMeanDifference(expected, standardize(dimmed))).toBeLessThan(1);
  });
});

test.each([
  [512, 496],
  [1400, 990],
  [300, 250],
])('the boundaries of a scan of %i x %i map back to their rows', async (width, height) => {
  const source = await simulate(width, height);
  const standardized: Scan = standardizeScan(source, TARGET_UM);
  expect(standardized.spacingUm!.x).toBeCloseTo(TARGET_UM.x);
  expect(standardized.spacingUm!.y).toBeCloseTo(TARGET_UM.y);
  const actual = mapToSource(getScanGrid(standardized)).mapLine(extractBoundaries(standardized.labels!).bm);
  const errors = Array.from(extractBoundaries(source.labels!).bm, (row, x) => actual[x]! - row).filter(Number.isFinite);
  expect(errors.length).toBeGreaterThan(0.95 * width);
  expect(mean(errors.map(Math.abs))).toBeLessThan(0.7);
});

test.each([250, 496, 990])('the axial spacing of a scan of %i rows is estimated within a quarter', async (height) => {
  const { image, spacingUm } = await simulate(512, height);
  expect(Math.abs(estimateSpacing(image).y / spacingUm!.y - 1)).toBeLessThan(0.25);
});

test.each([
  ['one pixel', generatePlane(1, 1, () => 7)],
  ['black', generatePlane(40, 30, () => 0)],
  ['one row', generatePlane(500, 1, (x) => x)],
  ['very wide', generatePlane(60_000, 20, (x, y) => (x + 9 * y) % 200)],
])('an image that is %s gets a grid of a valid, bounded size', (_, image) => {
  for (const spacingUm of [undefined, { x: 60, y: 12 }]) {
    const { width, height } = standardizeImage(image, TARGET_UM, spacingUm).image;
    expect([width % 64, height % 64]).toEqual([0, 0]);
    expect(Math.min(width, height)).toBeGreaterThan(0);
    expect(Math.max(width, height)).toBeLessThanOrEqual(3072);
  }
});
