import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { findBaselineBoundaries } from '../../src/choroid/baseline.ts';
import { searchBoundaryGraph } from '../../src/choroid/graph-search.ts';
import { extractBoundaries } from '../../src/choroid/labelled-boundaries.ts';
import { unprocessedScan } from '../../src/choroid/scan.ts';
import { searchBoundaries } from '../../src/choroid/search-boundaries.ts';
import { simulateScan } from '../../src/simulator/simulate.ts';
import type { Plane } from '../../src/imaging/plane.ts';
import { Random } from '../../src/util/random.ts';
import { median } from '../../src/statistics/descriptive.ts';
import { generatePlane } from '../support/planes.ts';

/** A reference search of the paper's graph. With `requiredRows`, the path must visit those rows. */
function runDijkstra({ width, height, pixels }: Plane, maxStep: number, requiredRows?: Int32Array): number {
  const getProbability = (x: number, y: number) => (x < 0 || x === width ? 1 : pixels[y * width + x]! / 255);
  const open = [{ x: -1, y: 0, cost: 0 }];
  const settled = new Set<string>();
  for (;;) {
    open.sort((a, b) => b.cost - a.cost);
    const { x, y, cost } = open.pop()!;
    if (x === width && y === height - 1) return cost;
    if (settled.has(`${x},${y}`)) continue;
    settled.add(`${x},${y}`);
    const forwardNeighbours = Array.from(
      { length: 2 * maxStep + 1 },
      (_, step) => [x + 1, y + step - maxStep] as const,
    );
    for (const [toX, toY] of [...forwardNeighbours, ...(x < 0 || x === width ? [[x, y + 1] as const] : [])]) {
      if (toX > width || toY < 0 || toY >= height || (requiredRows?.[toX] ?? toY) !== toY) continue;
      open.push({ x: toX, y: toY, cost: cost + 2 - (getProbability(x, y) + getProbability(toX, toY)) + 1e-5 });
    }
  }
}

test("the search finds the cost that Dijkstra's algorithm finds, and a path of that cost", () => {
  const property = fc.property(
    fc.integer({ min: 1, max: 9 }),
    fc.integer({ min: 1, max: 9 }),
    fc.integer({ min: 1, max: 3 }),
    fc.nat(),
    (width, height, maxStep, seed) => {
      const random = new Random(seed);
      const map = generatePlane(width, height, () => (seed % 2 ? random.below(256) : 255 * random.below(2)));
      const { rows, cost } = searchBoundaryGraph(map, maxStep);
      expect(cost).toBeCloseTo(runDijkstra(map, maxStep), 9);
      expect(runDijkstra(map, maxStep, rows)).toBeCloseTo(cost, 9);
    },
  );
  fc.assert(property, { seed: 4, numRuns: 200 });
});

test('Sobel maps and the search give the first row of each region, on a slope that the step allows', () => {
  const getBmRow = (x: number) => 30 + 2 * Math.floor(x / 4);
  const createBand = (from: number, to: number) =>
    generatePlane(40, 90, (x, y) => (y >= getBmRow(x) + from && y < getBmRow(x) + to ? 255 : 0));
  const prediction = {
    probabilities: { retina: createBand(-20, 0), choroid: createBand(0, 15) },
    width: 40,
    height: 90,
    transforms: [],
  };
  const createBoundary = (offset: number) => Float64Array.from({ length: 40 }, (_, x) => getBmRow(x) + offset);
  expect(searchBoundaries(prediction, 2)).toEqual({
    ilm: createBoundary(-20),
    bm: createBoundary(0),
    csi: createBoundary(15),
  });
  expect(searchBoundaries(prediction, 1).bm).not.toEqual(createBoundary(0));
  const withoutChoroid = searchBoundaries({ ...prediction, probabilities: { choroid: createBand(0, 0) } }, 1);
  expect(withoutChoroid.bm).toEqual(new Float64Array(40).fill(NaN));
});

test('the baseline finds drawn layers, and the retina of simulated scans', async () => {
  const layers = generatePlane(60, 496, (_, y) => (y < 100 ? 10 : y < 170 ? 110 : y < 178 ? 240 : y < 240 ? 70 : 120));
  const drawn = findBaselineBoundaries(unprocessedScan(layers), 1);
  for (const [name, expectedRow] of [
    ['ilm', 100],
    ['bm', 178],
    ['csi', 240],
  ] as const)
    expect(Math.abs(drawn[name][30]! - expectedRow), `${name} is at row ${drawn[name][30]}`).toBeLessThanOrEqual(2);

  const scans = await Promise.all(
    Array.from({ length: 7 }, (_, seed) => simulateScan({ width: 256, height: 496 }, new Random(seed))),
  );
  const errors = scans.map((scan) => {
    const [found, truth] = [findBaselineBoundaries(scan, 4), extractBoundaries(scan.labels!)];
    return median(Array.from(found.ilm, (row, x) => Math.abs(row - truth.ilm[x]!)).filter(Number.isFinite));
  });
  expect(median(errors)).toBeLessThanOrEqual(1);
});
