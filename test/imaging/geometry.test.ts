import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { mean, computeStandardDeviation } from '../../src/statistics/descriptive.ts';
import { changeIntensity } from '../../src/imaging/intensity.ts';
import { createMesh, createElasticField, IDENTITY_DISTORTION } from '../../src/imaging/mesh.ts';
import { cropPlaneMirrored, averageWithMirrored, padOrCropPlane } from '../../src/imaging/plane.ts';
import { enlargeImage, shrinkImage, shrinkLabels } from '../../src/imaging/resize.ts';
import { warpImage } from '../../src/imaging/warp.ts';
import { Random } from '../../src/util/random.ts';
import { generatePlane } from '../support/planes.ts';

const getPatternValue = (x: number, y: number) => 1 + ((x * 37 + y * 101) % 250);
const source = generatePlane(50, 40, getPatternValue);

test('without distortion a warp is an exact crop, with zeros outside', () => {
  const { image, labels } = warpImage(
    source,
    source,
    createMesh({ left: 20, top: -3, width: 37, height: 21 }, IDENTITY_DISTORTION),
  );
  const expected = generatePlane(37, 21, (x, y) => (x < 30 && y >= 3 ? getPatternValue(x + 20, y - 3) : 0));
  expect(image).toEqual(expected);
  expect(labels).toEqual(expected);
});

test('a flip and a quarter turn move pixels exactly', () => {
  const warpSource = (distortion: object) =>
    warpImage(
      source,
      undefined,
      createMesh({ left: 5, top: 5, width: 20, height: 20 }, { ...IDENTITY_DISTORTION, ...distortion }),
    ).image;
  expect(warpSource({ flip: true })).toEqual(generatePlane(20, 20, (x, y) => getPatternValue(24 - x, y + 5)));
  expect(warpSource({ rotation: Math.PI / 2 })).toEqual(
    generatePlane(20, 20, (x, y) => getPatternValue(24 - y, x + 5)),
  );
});

test('zoom and shear interpolate a ramp', () => {
  const ramp = generatePlane(60, 60, (x, y) => x + 3 * y);
  const mesh = createMesh(
    { left: 20, top: 20, width: 21, height: 21 },
    { ...IDENTITY_DISTORTION, zoomX: 2, zoomY: 0.8, shear: 0.5 },
  );
  const expected = generatePlane(21, 21, (x, y) =>
    Math.round(30 + (x - 10) / 2 + 3 * (30 + (y - 10) / 0.8 - (x - 10) / 4)),
  );
  expect(warpImage(ramp, undefined, mesh).image.pixels).toEqual(expected.pixels);
});

test('labels move with the image, and no new label value appears', () => {
  const labels = generatePlane(96, 96, (x, y) => (y > 30 + x / 3 ? 200 : 40));
  const arbitraryDouble = (min: number, max: number) => fc.double({ min, max, noNaN: true });
  const distortion = fc.record({
    flip: fc.boolean(),
    rotation: arbitraryDouble(-3, 3),
    shear: arbitraryDouble(-1, 1),
    zoomX: arbitraryDouble(0.5, 2),
    zoomY: arbitraryDouble(0.5, 2),
  });
  const property = fc.property(distortion, fc.nat(), (transform, seed) => {
    const rectangle = { left: 10, top: 20, width: 70, height: 50 };
    const warped = warpImage(
      labels,
      labels,
      createMesh(rectangle, { ...transform, displace: createElasticField(rectangle, 8, 32, new Random(seed)) }),
    );
    expect([0, 40, 200]).toEqual(expect.arrayContaining([...new Set(warped.labels!.pixels)]));
    // The nearest pixel has at least a quarter of the weight in the interpolated one.
    const differences = Array.from(warped.image.pixels, (value, index) =>
      Math.abs(value - warped.labels!.pixels[index]!),
    );
    expect(Math.max(...differences)).toBeLessThanOrEqual(120);
  });
  fc.assert(property, { seed: 3, numRuns: 50 });
});

test('a warp preserves isolated label pixels at any position in a mesh cell', () => {
  const random = new Random(4);
  const sparseLabels = generatePlane(200, 200, () => (random.chance(0.002) ? 9 : 1));
  for (let run = 0; run < 200; run++) {
    // These fractions are exact in the warp's fixed-point format.
    const [dx, dy, shear] = [random.below(256) / 16, random.below(256) / 16, random.below(9) / 8 - 0.5];
    const [zoomX, zoomY] = [2 ** (random.below(4) - 1), 2 ** random.below(3)];
    const transform = { ...IDENTITY_DISTORTION, zoomX, zoomY, shear, displace: () => [dx, dy] as const };
    const { labels } = warpImage(
      sparseLabels,
      sparseLabels,
      createMesh({ left: 60, top: 60, width: 65, height: 65 }, transform),
    );
    const expected = generatePlane(65, 65, (x, y) => {
      const [column, row] = [92 + (x - 32) / zoomX + dx, 92 + (y - 32) / zoomY - (shear * (x - 32)) / zoomX + dy];
      return sparseLabels.pixels[Math.round(row) * 200 + Math.round(column)]!;
    });
    const firstMismatchIndex = expected.pixels.findIndex((value, index) => labels!.pixels[index] !== value);
    expect(labels!.pixels).toHaveLength(expected.pixels.length);
    expect(firstMismatchIndex, `run ${run}: ${JSON.stringify(transform)}, offset ${dx}, ${dy}`).toBe(-1);
  }
});

test('an elastic field moves pixels by no more than its amplitude', () => {
  const rows = generatePlane(100, 100, (_, y) => y);
  const rectangle = { left: 10, top: 10, width: 80, height: 80 };
  const { image } = warpImage(
    rows,
    undefined,
    createMesh(rectangle, { ...IDENTITY_DISTORTION, displace: createElasticField(rectangle, 5, 32, new Random(1)) }),
  );
  const shifts = Array.from(image.pixels, (row, index) => Math.abs(row - 10 - Math.floor(index / 80)));
  expect(Math.max(...shifts)).toBeOneOf([3, 4, 5]);
});

test('shrinking averages blocks, and enlarging restores a ramp', () => {
  expect([
    ...shrinkImage(
      generatePlane(3, 3, (x, y) => 10 * x + 40 * y),
      { x: 2, y: 2 },
    ).pixels,
  ]).toEqual([25, 40, 85, 100]);
  const ramp = generatePlane(20, 12, (x, y) => 4 * x + 8 * y);
  const restored = enlargeImage(shrinkImage(ramp, { x: 2, y: 2 }), { x: 2, y: 2 }, ramp);
  expect(restored.pixels.slice(21, 39)).toEqual(ramp.pixels.slice(21, 39));
});

test.each([2, 3])('shrinking labels by %i keeps the area of a band at any row', (factor) => {
  for (let top = 6; top < 12; top++) {
    const shrunk = shrinkLabels(
      generatePlane(36, 24, (_, y) => Number(y >= top)),
      { x: factor, y: factor },
    );
    expect(mean([...shrunk.pixels])).toBeCloseTo((24 - top) / 24, 9);
  }
});

test('padOrCropPlane pads and crops at the bottom right', () => {
  expect([
    ...padOrCropPlane(
      generatePlane(3, 1, (x) => x + 1),
      { width: 2, height: 2 },
    ).pixels,
  ]).toEqual([1, 2, 0, 0]);
});

test('intensity follows its formula, and its noise has the requested SD', () => {
  const change = { gamma: 2, gain: 1.5, offset: 0.1, noise: 0 };
  expect([
    ...changeIntensity(
      generatePlane(3, 1, (x) => [0, 102, 255][x]!),
      change,
      new Random(),
    ).pixels,
  ]).toEqual([26, 87, 255]);
  const noisy = changeIntensity(
    generatePlane(100, 100, () => 128),
    { gamma: 1, gain: 1, offset: 0, noise: 0.04 },
    new Random(),
  );
  expect(computeStandardDeviation([...noisy.pixels]) / 255).toBeCloseTo(0.04, 2);
});

test('columns can be shrunk without the rows', () => {
  const [ramp, factor] = [generatePlane(6, 2, (x, y) => 10 * x + 100 * y), { x: 2, y: 1 }];
  const shrunk = shrinkImage(ramp, factor);
  expect([...shrunk.pixels]).toEqual([5, 25, 45, 105, 125, 145]);
  expect([...enlargeImage(shrunk, factor, ramp).pixels.subarray(6)]).toEqual([105, 110, 120, 130, 140, 145]);
});

test.each([1, 4, 7, 10])('averageWithMirrored rounds up, at width %i', (width) => {
  const [plane, other] = [
    generatePlane(width, 3, (x, y) => (97 * x + 255 * y) % 256),
    generatePlane(width, 3, (x, y) => (255 - 31 * x * y) % 256),
  ];
  const expected = generatePlane(width, 3, (x, y) =>
    Math.ceil((plane.pixels[y * width + x]! + other.pixels[y * width + width - 1 - x]!) / 2),
  );
  expect([...averageWithMirrored(plane, other).pixels]).toEqual([...expected.pixels]);
});

test('a mirrored crop equals a warp that only flips', () => {
  const [image, rectangle] = [generatePlane(20, 9, (x, y) => 10 * x + y), { left: -3, top: 2, width: 16, height: 16 }];
  const warped = warpImage(image, undefined, createMesh(rectangle, { ...IDENTITY_DISTORTION, flip: true })).image;
  expect([...cropPlaneMirrored(image, rectangle).pixels]).toEqual([...warped.pixels]);
});
