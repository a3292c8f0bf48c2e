import { describe, expect, test } from 'vitest';
import { getSdColumn, SegmentResults } from '../../bench/accuracy/command.ts';
import { compressBelowBoundary, interpolateGaps, SCAN_VARIANTS } from '../../bench/accuracy/scan-variants.ts';
import { computeDice, summarizeErrors, summarizePairs } from '../../bench/accuracy/statistics.ts';
import { computeTrueProfile, computeTrueValues } from '../../bench/accuracy/true-values.ts';
import * as labels from '../../src/choroid/labels.ts';
import { decodePicture } from '../../src/formats/picture.ts';
import { generatePlane } from '../support/planes.ts';

describe('statistics', () => {
  test('changes are over pairs with both values, and flips and yield are over all pairs', () => {
    const pairs = [
      { original: 300, variant: 302 },
      { original: 300, variant: 290 },
      { original: 300, variant: NaN },
      { original: NaN, variant: 250 },
      { original: NaN, variant: NaN },
    ];
    expect(summarizePairs(pairs)).toEqual({
      comparedCount: 2,
      meanChange: 6,
      maxChange: 10,
      flipRate: 0.4,
      yield: 0.6,
    });
  });

  test('sdFactor puts 94% of the errors within 2 SD', () => {
    const errors = Array.from({ length: 100 }, (_, index) => (index + 1) * (-1) ** index);
    expect(summarizeErrors(errors.map((error) => ({ error, sd: 10 })))).toEqual({
      count: 100,
      meanError: -0.5,
      meanAbsoluteError: 50.5,
      coverage: 0.2,
      sdFactor: 4.7,
    });
    expect(summarizeErrors(errors.map((error) => ({ error, sd: 47 }))).coverage).toBe(0.94);
  });

  test('coverage is NaN without SDs, and missing errors are ignored', () => {
    const samples = [0, -4, NaN].map((error) => ({ error, sd: NaN }));
    expect(summarizeErrors(samples)).toMatchObject({ count: 2, meanError: -2, coverage: NaN, sdFactor: NaN });
  });

  test('Dice ignores unlabelled pixels', () => {
    const actual = [true, true, false, true];
    const expected = [true, false, true, undefined];
    expect(
      computeDice(
        4,
        (index) => actual[index]!,
        (index) => expected[index],
      ),
    ).toBe(0.5);
  });
});

describe('variants', () => {
  test('compression scales depths below the boundary, and leaves the rows above it unchanged', () => {
    const boundary = [40, 55.3, 70.75];
    const getGrey = (depth: number) => Math.round(128 + 100 * Math.sin(depth));
    const image = generatePlane(3, 240, (x, y) => getGrey(y + 0.5 - boundary[x]!));
    const { pixels } = compressBelowBoundary(image, boundary, 0.96);
    for (const [x, boundaryRow] of boundary.entries()) {
      for (let y = 0; y < 220; y++) {
        const depth = y + 0.5 - boundaryRow;
        const error = Math.abs(pixels[y * 3 + x]! - getGrey(depth > 0 ? depth / 0.96 : depth));
        // Linear interpolation would have errors of up to 12 grey levels.
        expect(error, `column ${x}, row ${y}`).toBeLessThanOrEqual(depth > 0 ? 2 : 0);
      }
    }
  });

  test('gaps in a boundary are interpolated', () => {
    expect(interpolateGaps([NaN, 10, NaN, NaN, 16, NaN])).toEqual([10, 10, 12, 14, 16, 16]);
  });

  test.each(SCAN_VARIANTS)('$name preserves the area of a rectangle in micrometres', async (variant) => {
    const image = generatePlane(200, 160, (x, y) => (x >= 40 && x < 120 && y >= 40 && y < 80 ? 255 : 0));
    const scale = { x: 10, y: 4 };
    const { samples, channels } = await decodePicture(await variant.encode(image));
    const { x, y } = variant.getScale?.(scale, image) ?? scale;
    const pixelCount = samples.filter((grey) => grey > 100).length / channels;
    expect((pixelCount * x * y) / (800 * 160)).toBeCloseTo(1, 1);
  });
});

describe('true values', () => {
  // The ILM is at row 10 and BM at row 60. The choroid has 50 rows left of column 200 and 70 from there, 30 of them vessel.
  function getLabel(x: number, y: number): number {
    const csi = x < 200 ? 110 : 130;
    const region = y < 10 ? labels.VITREOUS : y < 60 ? labels.RETINA : y < csi ? labels.CHOROID : labels.SCLERA;
    const vessel = y >= 70 && y < 100 ? labels.VESSEL : 0;
    const fovea = y === 55 && Math.abs(x - 210) <= 3 ? labels.FOVEA : 0;
    return labels.within(region) | labels.VESSELS_KNOWN | vessel | fovea;
  }
  const profile = computeTrueProfile(generatePlane(400, 150, getLabel));

  test('follow the documented definitions, with partial columns at the ends of the width', () => {
    const meanRowCount = (139.5 * 50 + 160.5 * 70) / 300;
    expect(computeTrueValues(profile, { x: 10, y: 4 })).toMatchObject({
      subfoveal_thickness_um: 280,
      mean_thickness_um: expect.closeTo(4 * meanRowCount, 6),
      scan_mean_thickness_um: 240,
      area_mm2: expect.closeTo(0.012 * meanRowCount, 6),
      luminal_area_mm2: expect.closeTo(0.36, 6),
      cvi: expect.closeTo(30 / meanRowCount, 6),
      mean_retina_um: 200,
    });
  });

  test('are NaN if the width does not fit or there is no fovea', () => {
    expect(computeTrueValues(profile, { x: 5, y: 4 })).toMatchObject({ subfoveal_thickness_um: 280, cvi: NaN });
    expect(computeTrueValues({ ...profile, foveaColumn: NaN }, { x: 10, y: 4 })).toMatchObject({
      subfoveal_thickness_um: NaN,
      mean_thickness_um: NaN,
    });
  });
});

test('a measurement comes from measurements.csv, or from estimates.csv if withheld', () => {
  const results = new SegmentResults(
    'results',
    [{ source: 'a.png', area_mm2: '0.9', area_sd_mm2: '0.02', cvi: '', mean_thickness_um: '' }],
    [{ source: 'a.png', frame: '0', measurement: 'cvi', estimate: '0.6', sd: '0.1' }],
  );
  expect(getSdColumn('cvi')).toBe('cvi_sd');
  expect(results.getMeasurement('a.png', 'area_mm2')).toEqual({ given: 0.9, estimate: 0.9, sd: 0.02 });
  expect(results.getMeasurement('a.png', 'cvi')).toEqual({ given: NaN, estimate: 0.6, sd: 0.1 });
  expect(results.getMeasurement('a.png', 'mean_thickness_um')).toEqual({ given: NaN, estimate: NaN, sd: NaN });
});
