import { expect, test } from 'vitest';
import { extractBoundaryPatches } from '../../src/choroid/boundary-patches.ts';
import { rasterizeBoundaries } from '../../src/choroid/labelled-boundaries.ts';
import { VITREOUS, within } from '../../src/choroid/labels.ts';
import { unprocessedScan, type Scan } from '../../src/choroid/scan.ts';
import type { Item } from '../../src/graphs/stage.ts';
import type { Batch } from '../../src/models/training/batch.ts';
import { Random } from '../../src/util/random.ts';
import batchPatches from '../../src/stages/training/batch-patches.ts';
import restrictLabels from '../../src/stages/training/restrict-labels.ts';
import { generatePlane } from '../support/planes.ts';

/** A pixel's value encodes its position. Column 4 has no CSI. */
const image = generatePlane(10, 20, (x, y) => 1 + 10 * y + x);
const createLine = (row: number) => new Float64Array(10).fill(row);
const labels = rasterizeBoundaries(
  { ilm: createLine(3), bm: createLine(9), csi: createLine(15).fill(NaN, 4, 5) },
  image,
  false,
);
const runRestrictLabels = (options: object) =>
  (restrictLabels.run as (...args: unknown[]) => Scan)(unprocessedScan(image, labels), {
    left: 0,
    right: 0,
    incomplete: 'keep',
    ...options,
  });

function getPatchCentres(labelPlane = labels, shard = { index: 0, of: 1 }) {
  const set = extractBoundaryPatches(image, labelPlane, { width: 4, height: 8 }, new Random(), shard);
  return Array.from(set.labels, (label, index) => {
    const value = set.images[index * 32 + 3 * 4 + 1]! - 1;
    return { label, x: value % 10, y: Math.floor(value / 10) };
  });
}

test('each complete column in the range gives one patch of each class, centred above and left of the middle', () => {
  const patches = getPatchCentres(runRestrictLabels({ left: 2, right: 3 }).labels);
  expect(patches.filter(({ label }) => label > 0)).toEqual(
    [2, 3, 5, 6].flatMap((x) => [3, 9, 15].map((y, boundaryIndex) => ({ label: boundaryIndex + 1, x, y }))),
  );
  expect(patches.filter(({ label, y }) => label === 0 && ![3, 9, 15].includes(y)).map(({ x }) => x)).toEqual([
    2, 3, 5, 6,
  ]);
});

test("a scan's repeats cover each column once", () => {
  const columns = [0, 1, 2, 3]
    .flatMap((index) => getPatchCentres(labels, { index, of: 4 }).filter(({ label }) => label === 1))
    .map(({ x }) => x);
  expect(columns.toSorted()).toEqual([0, 1, 2, 3, 5, 6, 7, 8, 9]);
});

test('a column that lacks a boundary is blanked as in the paper', () => {
  const blanked = runRestrictLabels({ incomplete: 'blank' });
  expect(blanked.image).toEqual(generatePlane(10, 20, (x, y) => (x === 4 ? 0 : 1 + 10 * y + x)));
  expect(new Set(blanked.labels!.pixels.filter((_, index) => index % 10 === 4))).toEqual(new Set([within(VITREOUS)]));
});

test('batching resumes after any batch, including inside a set', async () => {
  let nextValue = 0;
  const sets = [4, 12, 0, 8, 4, 20, 4].map((count, position) => {
    const bytes = Uint8Array.from({ length: count }, () => nextValue++);
    return { key: '', epoch: 0, position, value: { width: 1, height: 1, count, images: bytes, labels: bytes } };
  });
  async function collectBatches(startPosition: number) {
    const run = batchPatches.run as (...args: unknown[]) => AsyncIterable<Item<Batch>>;
    const batches = [];
    for await (const { value, position } of run(
      { input: sets.slice(Math.floor(startPosition)) },
      { size: 6 },
      { startPosition },
    )) {
      batches.push({ patches: [...value.images], position });
    }
    return batches;
  }
  const allBatches = await collectBatches(0);
  expect(allBatches.flatMap(({ patches }) => patches)).toEqual(Array.from({ length: 48 }, (_, index) => index));
  for (const [index, { position }] of allBatches.entries())
    expect(await collectBatches(position! + 1)).toEqual(allBatches.slice(index + 1));
});
