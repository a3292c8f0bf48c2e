import * as fc from 'fast-check';
import { expect, test } from 'vitest';

import type { Prediction } from '../../src/choroid/scan.ts';
import { segmentLayers } from '../../src/choroid/segment-layers.ts';
import { ABSENT, findShortestPath } from '../../src/choroid/shortest-path.ts';
import { clamp, createPlane, type Plane } from '../../src/imaging/plane.ts';
import { shrinkImage } from '../../src/imaging/resize.ts';

const COSTS = { stepCost: 0.3, gapCost: 30 };
const SIZE = { width: 120, height: 600 };

const findBoundaries = (prediction: Prediction, costs: typeof COSTS) =>
  segmentLayers(prediction, costs, false).boundaries;

type Line = (x: number) => number;

/** Each pixel's probability is the fraction of it that lies between the lines. */
function createBand(top: Line, bottom: Line): Plane {
  const plane = createPlane(SIZE);
  const getCoverage = (x: number, y: number) => clamp(Math.min(y + 1, bottom(x)) - Math.max(y, top(x)), 0, 1) || 0;
  plane.pixels.set(
    plane.pixels.map((_, index) => Math.round(255 * getCoverage(index % SIZE.width, Math.floor(index / SIZE.width)))),
  );
  return plane;
}

function createPrediction(ilm: Line, bm: Line, csi: Line, shrinkFactor = 1): Prediction {
  const factor = { x: shrinkFactor, y: shrinkFactor };
  const [retina, choroid] = [createBand(ilm, bm), createBand(bm, csi)].map((plane) => shrinkImage(plane, factor)) as [
    Plane,
    Plane,
  ];
  const { width, height } = choroid;
  return {
    probabilities: { retina, choroid },
    width,
    height,
    transforms: [{ kind: 'shrink', inputSize: SIZE, factor }],
  };
}

const computeMaxError = (rows: Float64Array, getRow: Line) =>
  Math.max(...rows.map((row, x) => Math.abs(row - getRow(x))));
const findAbsentColumns = (rows: Float64Array) => [...rows.keys()].filter((x) => Number.isNaN(rows[x]));
const createRange = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => from + index);

test("the path's cost equals the minimum of an exhaustive search", () => {
  const grid = fc.array(fc.array(fc.integer({ min: -9, max: 6 }), { minLength: 4, maxLength: 4 }), {
    minLength: 1,
    maxLength: 5,
  });
  const property = fc.property(grid, fc.nat(3), fc.nat(6), (costs, stepCost, gapCost) => {
    const getTransitionCost = (from: number, to: number) =>
      from !== ABSENT && to !== ABSENT ? stepCost * Math.abs(from - to) : from === to ? 0 : gapCost;
    const getPathCost = (path: number[]) =>
      path.reduce((sum, row, x) => sum + (costs[x]![row] ?? 0) + (x > 0 ? getTransitionCost(path[x - 1]!, row) : 0), 0);
    const allPaths = costs.reduce<number[][]>(
      (paths) => paths.flatMap((path) => [ABSENT, 0, 1, 2, 3].map((row) => [...path, row])),
      [[]],
    );
    const shortestPath = findShortestPath({
      columns: costs.length,
      rows: 4,
      stepCost,
      gapCost,
      fillCosts: (x, target) => target.set(costs[x]!),
    });
    expect(getPathCost([...shortestPath])).toBe(Math.min(...allPaths.map(getPathCost)));
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a boundary's row is the first of the region below it", () => {
  const { ilm, bm, csi } = findBoundaries(
    createPrediction(
      () => 100,
      () => 160,
      () => 200,
    ),
    COSTS,
  );
  expect([new Set(ilm), new Set(bm), new Set(csi)]).toEqual([new Set([100]), new Set([160]), new Set([200])]);
});

test.each([
  { slope: 0.137, factor: 1, within: 0.2 },
  { slope: 3.9, factor: 1, within: 0.7 },
  { slope: -0.61, factor: 2, within: 0.7 },
])(
  'lines of slope $slope, shrunk by $factor, are found to a fraction of a pixel',
  ({ slope, factor, within: tolerance }) => {
    const getRow = (offset: number) => (x: number) => 280.3 + offset + slope * (x - 60);
    const { ilm, bm, csi } = findBoundaries(createPrediction(getRow(-40), getRow(0), getRow(30), factor), COSTS);
    const computeInteriorError = (rows: Float64Array, offset: number) =>
      computeMaxError(rows.subarray(2, -2), (x) => getRow(offset)(x + 2));
    expect(
      Math.max(computeInteriorError(ilm, -40), computeInteriorError(bm, 0), computeInteriorError(csi, 30)),
    ).toBeLessThan(tolerance);
  },
);

test('BM and the CSI are absent across a disc, and the ILM is not', () => {
  const { ilm, bm, csi } = findBoundaries(
    createPrediction(
      () => 100,
      () => 160,
      (x) => (x >= 40 && x < 80 ? NaN : 200),
    ),
    { ...COSTS, gapCost: 10 },
  );
  expect([findAbsentColumns(ilm), findAbsentColumns(bm), findAbsentColumns(csi)]).toEqual([
    [],
    createRange(40, 80),
    createRange(40, 80),
  ]);
});

test('a boundary that leaves the frame is absent, and the others stay', () => {
  const above = findBoundaries(
    createPrediction(
      (x) => x - 30,
      (x) => x + 20,
      (x) => x + 50,
    ),
    COSTS,
  );
  expect([findAbsentColumns(above.ilm), findAbsentColumns(above.bm)]).toEqual([createRange(0, 31), []]);
  const below = findBoundaries(
    createPrediction(
      () => 400,
      () => 480,
      (x) => 500 + x,
    ),
    COSTS,
  );
  expect([findAbsentColumns(below.bm), findAbsentColumns(below.csi)]).toEqual([[], createRange(100, 120)]);
});

test('an isolated false positive is ignored, and a blank scan has no boundaries', () => {
  const prediction = createPrediction(
    () => 100,
    () => 160,
    () => 180,
  );
  for (let y = 400; y < 430; y++)
    prediction.probabilities.choroid!.pixels.fill(255, y * SIZE.width + 50, y * SIZE.width + 54);
  expect(computeMaxError(findBoundaries(prediction, COSTS).bm, () => 160)).toBe(0);
  expect(
    Object.values(
      findBoundaries(
        createPrediction(
          () => NaN,
          () => NaN,
          () => NaN,
        ),
        COSTS,
      ),
    ).flatMap(findAbsentColumns),
  ).toHaveLength(3 * SIZE.width);
});

test('boundaries never cross, for any probability maps', () => {
  const size = { width: 12, height: 16 };
  const plane = fc.uint8Array({ minLength: 192, maxLength: 192 }).map((pixels) => ({ ...size, pixels }));
  let comparedCount = 0;
  const property = fc.property(plane, plane, fc.integer({ min: 1, max: 3 }), (retina, choroid, factor) => {
    const inputSize = { width: size.width * factor, height: size.height * factor };
    const transform = { kind: 'shrink', inputSize, factor: { x: factor, y: factor } } as const;
    const { ilm, bm, csi } = findBoundaries(
      { probabilities: { retina, choroid }, ...size, transforms: [transform] },
      { stepCost: 0.05, gapCost: 0.2 },
    );
    expect([...bm].filter((row, x) => ilm[x]! > row || row > csi[x]! || ilm[x]! > csi[x]!)).toEqual([]);
    comparedCount += bm.filter((row, x) => ilm[x]! <= row && row <= csi[x]!).length;
  });
  fc.assert(property, { seed: 2, numRuns: 300 });
  expect(comparedCount).toBeGreaterThan(500);
});
