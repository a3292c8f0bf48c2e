import { expect, test } from 'vitest';
import { mean, median } from '../../src/statistics/descriptive.ts';
import { extractProfiles, simulateBatch, type ColumnProfile } from './scans.ts';

const plain = (await simulateBatch(8, { width: 768, height: 496 }, 'plain')).map(extractProfiles);
const varied = (await simulateBatch(200, { width: 192, height: 496 }, 'varied'))
  .map(extractProfiles)
  .filter(({ length }) => length > 96);

const getThicknessUm = (columns: ColumnProfile[]) => mean(columns.map(({ rowCount, rowUm }) => rowCount * rowUm));
const getCvi = (columns: ColumnProfile[]) => mean(columns.flatMap(({ isLumen }) => isLumen.map(Number)));
const getFraction = <T>(items: T[], predicate: (item: T) => boolean) => items.filter(predicate).length / items.length;

/** Mean grey from `fromUm` to `toUm` below the CSI; NaN if that is outside the image. */
const getGreyBelowCsi = (columns: ColumnProfile[], fromUm: number, toUm: number) =>
  mean(
    columns.flatMap(({ greys, rowCount, rowUm }) =>
      greys.slice(rowCount + Math.round(fromUm / rowUm), rowCount + Math.round(toUm / rowUm)),
    ),
  );

/** The vertical runs of lumen in one column, without the choriocapillaris. */
const findLumenRuns = ({ isLumen, rowUm, rowCount }: ColumnProfile) =>
  [
    ...isLumen
      .map(Number)
      .join('')
      .matchAll(/(?<=0)1+/g),
  ].map(({ index, 0: run }) => ({
    heightUm: run.length * rowUm,
    relativeDepth: (index + run.length / 2) / rowCount,
  }));

test('about a quarter of varied choroids are thicker than 400 um', () => {
  const thicknesses = varied.map(getThicknessUm);
  const thickFraction = getFraction(thicknesses, (thickness) => thickness > 400);
  expect(thickFraction).toBeGreaterThan(0.18);
  expect(thickFraction).toBeLessThan(0.36);
  expect(Math.min(...thicknesses)).toBeLessThan(40);
  expect(Math.max(...thicknesses)).toBeGreaterThan(700);
});

test('the CVI varies between scans, mostly from 0.35 to 0.7', () => {
  const indices = varied.map(getCvi);
  expect(getFraction(indices, (cvi) => cvi > 0.35 && cvi < 0.7)).toBeGreaterThan(0.8);
  expect(getFraction(indices, (cvi) => cvi < 0.45)).toBeGreaterThan(0.12);
  expect(getFraction(indices, (cvi) => cvi > 0.6)).toBeGreaterThan(0.12);
});

test('the choriocapillaris is labelled as a band of lumen, 12 um thick', () => {
  for (const columns of plain) {
    expect(getFraction(columns, ({ isLumen }) => isLumen[0]! && isLumen[1]!)).toBe(1);
    expect(getFraction(columns, ({ isLumen }) => isLumen[3]!)).toBeLessThan(0.4);
  }
});

test("lumens are separate, and larger in Haller's layer than in Sattler's", () => {
  for (const columns of plain) {
    const runs = columns.flatMap(findLumenRuns);
    const getMeanHeightUm = (from: number, to: number) =>
      mean(runs.filter(({ relativeDepth }) => relativeDepth > from && relativeDepth < to).map((run) => run.heightUm));
    expect(runs.length / columns.length).toBeGreaterThan(1.5);
    expect(getMeanHeightUm(0.55, 0.85)).toBeGreaterThan(1.8 * getMeanHeightUm(0, 0.3));
  }
});

test('a threshold at each depth recovers the lumen labels of a plain scan', () => {
  for (const columns of plain) {
    const matches: number[] = [];
    for (let row = 8; row < 30; row++) {
      const pixels = columns.filter(({ rowCount }) => row < rowCount);
      const getMeanGrey = (label: boolean) =>
        mean(pixels.filter(({ isLumen }) => isLumen[row] === label).map(({ greys }) => greys[row]!));
      const threshold = (getMeanGrey(true) + getMeanGrey(false)) / 2;
      matches.push(...pixels.map(({ greys, isLumen }) => Number(greys[row]! < threshold === isLumen[row])));
    }
    expect(mean(matches)).toBeGreaterThan(0.72);
  }
});

test('the CSI lies close below the deepest vessels', () => {
  const gapsUm = varied.map((columns) => {
    const columnGaps = columns.map(
      ({ isLumen, rowCount, rowUm }) => (rowCount - 1 - isLumen.lastIndexOf(true)) * rowUm,
    );
    // The lowest decile: columns through the bottom of a vessel.
    return columnGaps.toSorted((a, b) => a - b)[Math.floor(columns.length / 10)]!;
  });
  expect(median(gapsUm)).toBeLessThan(18);
  expect(getFraction(gapsUm, (gap) => gap <= 40)).toBeGreaterThan(0.95);
});

test('the sclera fades with depth', () => {
  for (const columns of plain) {
    expect(getGreyBelowCsi(columns, 150, 200)).toBeLessThan(getGreyBelowCsi(columns, 10, 60));
    expect(getGreyBelowCsi(columns, 300, 350)).toBeLessThan(getGreyBelowCsi(columns, 150, 200));
  }
});

test('in some varied scans the signal has reached the noise floor above the CSI', () => {
  const contrasts = varied
    .filter((columns) => getThicknessUm(columns) > 200)
    .map((columns) => Math.abs(getGreyBelowCsi(columns, -60, 0) - getGreyBelowCsi(columns, 200, 300)))
    .filter(Number.isFinite);
  const invisibleFraction = getFraction(contrasts, (contrast) => contrast < 2);
  expect(invisibleFraction).toBeGreaterThan(0.05);
  expect(invisibleFraction).toBeLessThan(0.3);
});
