import { expect, test } from 'vitest';
import { extractBoundaries } from '../../src/choroid/labelled-boundaries.ts';
import { CHOROID, FOVEA, isIn, NO_TISSUE, TARGETS, targetsIn, VESSEL } from '../../src/choroid/labels.ts';
import type { Variety } from '../../src/simulator/scene.ts';
import { simulateScan } from '../../src/simulator/simulate.ts';
import { Random } from '../../src/util/random.ts';
import { mean } from '../../src/statistics/descriptive.ts';
import { simulateBatch } from './scans.ts';

const SIZE = { width: 256, height: 496 };
const simulateSeed = (seed: number, variety: Variety) => simulateScan(SIZE, new Random(seed), variety);
const [plain, varied] = [await simulateBatch(20, SIZE, 'plain'), await simulateBatch(120, SIZE, 'varied')];

const findIndices = (labels: Uint8Array, predicate: (label: number) => unknown) =>
  [...labels.keys()].filter((index) => predicate(labels[index]!));
const isChoroid = (label: number) => isIn(label, CHOROID);

test('a scan is determined by its seed', async () => {
  for (const seed of [0, 1, 2, 3])
    expect(Buffer.compare((await simulateSeed(seed, 'varied')).image.pixels, varied[seed]!.image.pixels)).toBe(0);
  expect(Buffer.compare(varied[0]!.image.pixels, varied[1]!.image.pixels)).not.toBe(0);
});

test('a plain scan shows every target, with its layers in order in each column', () => {
  for (const { labels } of plain) {
    const { ilm, bm, csi } = extractBoundaries(labels!);
    expect(targetsIn(labels!.pixels)).toEqual(TARGETS);
    expect([...bm.keys()].filter((x) => !(ilm[x]! < bm[x]! && bm[x]! < csi[x]!))).toEqual([]);
  }
});

test('the labels match the image: dark vessels, a bright RPE on BM, and the fovea in the pit', () => {
  for (const { image, labels } of plain) {
    const getMeanGrey = (indices: number[]) => mean(indices.map((index) => image.pixels[index]!));
    const { ilm, bm } = extractBoundaries(labels!);
    const getGreyAtOffset = (line: Float64Array, rows: number) =>
      getMeanGrey([...line].map((row, x) => (row + rows) * SIZE.width + x));
    const lumen = getMeanGrey(findIndices(labels!.pixels, (label) => label & VESSEL));
    expect(lumen).toBeLessThan(
      0.92 * getMeanGrey(findIndices(labels!.pixels, (label) => isChoroid(label) && !(label & VESSEL))),
    );
    expect(getGreyAtOffset(bm, -3)).toBeGreaterThan(1.1 * getGreyAtOffset(bm, 5));
    expect(getGreyAtOffset(ilm, 2)).toBeGreaterThan(2 * getGreyAtOffset(ilm, -4));
    const retina = [...bm].map((row, x) => row - ilm[x]!);
    const fovea = Math.round(
      mean(findIndices(labels!.pixels, (label) => label & FOVEA).map((index) => index % SIZE.width)),
    );
    expect(retina[fovea]).toBeLessThan(Math.min(...retina) + 3);
  }
});

test('some varied scans show no eye', () => {
  expect(varied.filter(({ labels }) => labels!.pixels.every((label) => label === NO_TISSUE)).length).toBeGreaterThan(2);
});

test('a scan carries its pixel spacing', () => {
  expect(plain[0]).toMatchObject({ spacingUm: { x: 8800 / SIZE.width, y: 1920 / SIZE.height } });
});

test('a plain scan of 100 x 150 pixels shows every target', async () => {
  for (const { labels } of await simulateBatch(10, { width: 100, height: 150 }, 'plain'))
    expect(targetsIn(labels!.pixels)).toEqual(TARGETS);
});
