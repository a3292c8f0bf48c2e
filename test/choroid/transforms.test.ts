import { expect, test } from 'vitest';
import { findColumnsInsideMargins } from '../../src/choroid/margins.ts';
import { preprocessScan } from '../../src/choroid/preprocessing.ts';
import { getScanGrid, unprocessedScan, type Segmentation } from '../../src/choroid/scan.ts';
import {
  cropScanOnRead,
  mapBoundariesToReadGrid,
  mapSegmentationToSource,
  mapToReadGrid,
  mapToSource,
  shrinkScan,
} from '../../src/choroid/transforms.ts';
import { generatePlane } from '../support/planes.ts';

const source = { ...unprocessedScan(generatePlane(12, 40, (x, y) => x + y)), spacingUm: { x: 10, y: 4 } };
const cropped = cropScanOnRead(source, { left: 3, top: 5, width: 8, height: 32 });
const shrunk = shrinkScan(cropped, { x: 2, y: 4 });

test('the pixel spacing follows a shrink and not a crop', () => {
  expect(cropped.spacingUm).toEqual({ x: 10, y: 4 });
  expect(shrunk.spacingUm).toEqual({ x: 20, y: 16 });
  expect(preprocessScan(source, [{ step: 'shrink', rows: 20 }]).spacingUm).toEqual({ x: 20, y: 8 });
  expect(shrinkScan(unprocessedScan(source.image), { x: 2, y: 2 }).spacingUm).toBeUndefined();
});

test('mapToSource undoes a shrink and then a crop', () => {
  const { size, scale, mapLine, mapFlags, mapColumn, mapColumnRange, mapPlane } = mapToSource(getScanGrid(shrunk));
  expect(size).toEqual({ width: 12, height: 40 });
  expect(scale).toEqual({ x: 2, y: 4 });
  expect([...mapLine(Float64Array.of(1, 2, 3, NaN))]).toEqual([NaN, NaN, NaN, 9, 10, 12, 14, 16, 17, NaN, NaN, NaN]);
  expect([...mapFlags(Uint8Array.of(1, 0, 4, 2))]).toEqual([0, 0, 0, 1, 1, 0, 0, 4, 4, 2, 2, 0]);
  expect(mapColumn(1)).toBe(5.5);
  expect(mapColumnRange(1, 3)).toEqual([5, 9]);
  expect(mapPlane(generatePlane(4, 8, () => 200))).toEqual(
    generatePlane(12, 40, (x, y) => (x >= 3 && x < 11 && y >= 5 && y < 37 ? 200 : 0)),
  );
});

test('mapToReadGrid keeps the crop of the read stage', () => {
  const { size, mapColumn } = mapToReadGrid(getScanGrid(shrunk));
  expect(size).toEqual({ width: 8, height: 32 });
  expect(mapColumn(1)).toBe(2.5);
});

test('consecutive shrinks are recorded as one', () => {
  expect(shrinkScan(shrinkScan(cropped, { x: 2, y: 2 }), { x: 1, y: 2 }).transforms).toEqual(shrunk.transforms);
});

test('boundaries are rounded, clamped to the image and to BM, and NaN if not given', () => {
  const grid = { width: 2, height: 10, transforms: [] };
  expect(mapBoundariesToReadGrid({ bm: Float64Array.of(4.126, 11), csi: Float64Array.of(3, NaN) }, grid)).toEqual({
    ilm: Float64Array.of(NaN, NaN),
    bm: Float64Array.of(4.13, 10),
    csi: Float64Array.of(4.13, NaN),
  });
});

test('a segmentation maps to the source frame, and only with a scan on its own grid', () => {
  const rows = new Float64Array(8).fill(7);
  const segmentation: Segmentation = {
    width: 8,
    height: 32,
    boundaries: { ilm: rows, bm: rows, csi: rows },
    fovea: { column: 2.5, weight: 1 },
    targets: ['choroid'],
  };
  const result = mapSegmentationToSource(cropped, segmentation);
  expect(result.image).toBe(source.image);
  expect(result.span).toEqual([3, 11]);
  expect(result.segmentation).toMatchObject({ width: 12, height: 40, fovea: { column: 5.5 } });
  expect([...result.segmentation.boundaries.bm]).toEqual([NaN, NaN, NaN, 12, 12, 12, 12, 12, 12, 12, 12, NaN]);
  expect(() => mapSegmentationToSource(shrunk, segmentation)).toThrow('is 4 x 8, but its segmentation is 8 x 32');
});

test('margins count columns of the read grid', () => {
  const grid = getScanGrid(shrunk);
  expect(findColumnsInsideMargins(grid, { left: 1, right: 2 }, 'overlap')).toEqual([0, 1, 2]);
  expect(findColumnsInsideMargins(grid, { left: 1, right: 1 }, 'start')).toEqual([1, 2, 3]);
  expect(() => findColumnsInsideMargins(grid, { left: 4, right: 4 }, 'start')).toThrow("none of the image's 8 columns");
});
