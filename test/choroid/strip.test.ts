import { expect, test } from 'vitest';
import { rasterizeBoundaries } from '../../src/choroid/labelled-boundaries.ts';
import { CHOROID, isIn, SCLERA, VESSEL, within } from '../../src/choroid/labels.ts';
import { unprocessedScan, type Segmentation } from '../../src/choroid/scan.ts';
import { computeBaseline, extractStripImage, STRIP_ROWS } from '../../src/choroid/strip/flatten.ts';
import { computePosterior, COST_PER_NAT } from '../../src/choroid/strip/posterior.ts';
import { computeLowSignalFactors } from '../../src/choroid/strip/signal-level.ts';
import { stackStripOnPatch } from '../../src/choroid/strip/training-patch.ts';
import { createTeacherLabels } from '../../src/choroid/teacher-labels.ts';
import type { Plane } from '../../src/imaging/plane.ts';
import { generatePlane } from '../support/planes.ts';

const createLine = (width: number, getRow: (x: number) => number) => new Float64Array(width).map((_, x) => getRow(x));
const getColumn = ({ width, pixels }: Plane, x: number) => Array.from(pixels).filter((_, index) => index % width === x);

/** The costs of a normal distribution over the strip's rows. */
function createNormalCosts(centre: number, sd: number): Uint8Array {
  const logDensity = (row: number) => -(((row - centre) / sd) ** 2) / 2 - Math.log(sd * Math.sqrt(2 * Math.PI));
  return new Uint8Array(STRIP_ROWS.total).map((_, row) => Math.min(255, Math.round(-COST_PER_NAT * logDensity(row))));
}

test('the baseline bridges a gap in BM and extends its ends', () => {
  const baseline = computeBaseline(createLine(60, (x) => (x < 10 || (x > 25 && x < 35) || x > 50 ? NaN : x)));
  expect([baseline[0], baseline[30], baseline[59]]).toEqual([10, 30, 50]);
  expect([...computeBaseline(createLine(3, () => NaN))]).toEqual([0, 0, 0]);
});

test('the grey values of a strip do not depend on the gamma of the scan', () => {
  const [first, second] = [1, 1.4].map((gamma) => {
    const image = generatePlane(8, 300, (_, y) => 200 * (y < 24 ? 1 : y < 100 ? 0.5 : 0.3) ** gamma);
    return getColumn(extractStripImage(image, new Int32Array(8)), 0);
  });
  expect([first![20], first![40]]).toEqual([220, 135]);
  expect(Math.max(...first!.map((value, row) => Math.abs(value - second![row]!)))).toBeLessThan(2);
});

test('the posterior follows clear columns, and interpolates across uninformative ones', () => {
  const columns = Array.from({ length: 90 }, (_, x) =>
    x >= 40 && x < 50 ? new Uint8Array(STRIP_ROWS.total).fill(66) : createNormalCosts(80 + x / 2, 2),
  );
  const { means } = computePosterior(columns);
  for (const x of [20, 42, 45, 48, 70]) expect(Math.abs(means[x]! - (80 + x / 2)), `column ${x}`).toBeLessThan(0.2);
});

test('one outlying column does not move the posterior', () => {
  const { means } = computePosterior(Array.from({ length: 41 }, (_, x) => createNormalCosts(x === 20 ? 180 : 100, 3)));
  expect(Math.abs(means[20]! - 100)).toBeLessThan(0.5);
});

test('the posterior variance is that of a Kalman smoother, and so grows with the SD of the columns', () => {
  const stepVariance = 2.5 ** 2;
  for (const sd of [5, 10]) {
    const observationVariance = sd ** 2 / 0.1;
    const expected = observationVariance / Math.sqrt(1 + (4 * observationVariance) / stepVariance);
    // Costs saturate at 6.5 SD, which is outside the posterior's range.
    const { variances } = computePosterior(Array.from({ length: 201 }, () => createNormalCosts(128, sd)));
    expect(Math.abs(variances[100]! / expected - 1), `SD ${sd}`).toBeLessThan(0.1);
  }
});

test.each([
  { signal: 40, factor: 1 },
  { signal: 8, factor: 1.375 },
  { signal: 0, factor: 2 },
])('a signal of $signal over noise of SD 5 multiplies the SD of the CSI by $factor', ({ signal, factor }) => {
  const image = generatePlane(20, 60, (_, y) => 16 + signal + (y % 2 ? 5 : -5));
  expect(
    computeLowSignalFactors(
      image,
      createLine(20, () => 30),
    )[10],
  ).toBeCloseTo(factor);
});

test("a training patch's strip has BM at a fixed row, whatever its slope", () => {
  const size = { width: 60, height: 320 };
  const bm = createLine(60, (x) => 100 + x);
  const labels = rasterizeBoundaries(
    { ilm: bm.map((row) => row - 60), bm, csi: bm.map((row) => row + 70) },
    size,
    true,
  );
  const stacked = stackStripOnPatch(
    unprocessedScan(
      generatePlane(60, 320, () => 90),
      labels,
    ),
  );
  expect([stacked.image.width, stacked.image.height]).toEqual([64, STRIP_ROWS.total + 320]);
  for (const x of [10, 45]) {
    const column = getColumn(stacked.labels!, x).slice(0, STRIP_ROWS.total);
    expect(column.findIndex((label) => isIn(label, CHOROID))).toBe(STRIP_ROWS.aboveBm);
    expect(column.slice(STRIP_ROWS.aboveBm + 70)).toEqual(Array(162).fill(within(SCLERA)));
  }
  expect(new Set(getColumn(stacked.labels!, 62).slice(0, STRIP_ROWS.total))).toEqual(new Set([0]));
});

function createTeacher({ bm = 50, csi = 100, sd = 0, vessel = 0 }): Segmentation {
  const fill = (row: number) => createLine(8, () => row);
  const boundaries = { ilm: fill(10), bm: fill(bm), csi: fill(csi) };
  return {
    width: 8,
    height: 200,
    boundaries,
    vessels: generatePlane(8, 200, () => vessel),
    uncertainty: { estimates: boundaries, sd: { ilm: fill(1), bm: fill(1), csi: fill(sd) } },
    targets: ['retina', 'choroid', 'vessels'],
  };
}

test("teacher labels have a band with the teachers' mean and SD, and vessels in the teachers' proportion", () => {
  const views = [createTeacher({ csi: 94, sd: 8, vessel: 64 })];
  const labels = createTeacherLabels({ views, second: createTeacher({ csi: 106, sd: 8 }), secondWeight: 0.5 });
  const column = getColumn(labels, 3);
  // The mean is 100. An SD of 8 and a disagreement of 6 make 10, so the band reaches 17.3 rows to each side.
  expect([column.indexOf(within(CHOROID | SCLERA)), column.indexOf(within(SCLERA))]).toEqual([83, 117]);
  const choroid = labels.pixels.subarray(8 * 50, 8 * 82);
  expect(choroid.filter((label) => label & VESSEL).length / choroid.length).toBe(0.25);
});

test('teacher labels leave a column without choroid where the teachers disagree on BM', () => {
  const labels = createTeacherLabels({
    views: [createTeacher({})],
    second: createTeacher({ bm: 30 }),
    secondWeight: 0.5,
  });
  expect(labels.pixels.filter((label) => isIn(label, CHOROID))).toHaveLength(0);
});
