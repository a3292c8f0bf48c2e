import { z } from 'zod';
import { copyRectangle, type Plane, type Rectangle, type Size } from '../imaging/plane.ts';
import type { Random } from '../util/random.ts';
import { allocateSharedBytes } from '../util/shared-memory.ts';
import { extractBoundaries, findCompleteColumns } from './labelled-boundaries.ts';
import { BOUNDARY_NAMES } from './scan.ts';

export const PATCH_CLASSES = ['background', ...BOUNDARY_NAMES] as const;

/** Height by width. */
export const patchSizeSchema = z.enum(['32x32', '64x32', '64x64', '128x32']).default('32x32');

export function parsePatchSize(name: z.output<typeof patchSizeSchema>): Size {
  const [height, width] = name.split('x').map(Number) as [number, number];
  return { width, height };
}

/** `count` contiguous patches, and each one's index in PATCH_CLASSES. */
export interface PatchSet extends Size {
  count: number;
  images: Uint8Array;
  labels: Uint8Array;
}

/** The patch that classifies pixel (`x`, `y`), which is the pixel above and left of the patch's centre. */
export const getPatchRectangle = (x: number, y: number, { width, height }: Size): Rectangle => ({
  left: x - width / 2 + 1,
  top: y - height / 2 + 1,
  width,
  height,
});

/**
 * Extracts a patch on each boundary and one on a random other row, for each column that has all three boundaries.
 * Those columns are assigned round-robin to `shard.of` shards, and only shard `shard.index` is extracted.
 */
export function extractBoundaryPatches(
  image: Plane,
  labels: Plane,
  size: Size,
  random: Random,
  shard = { index: 0, of: 1 },
): PatchSet {
  const boundaries = extractBoundaries(labels);
  const columns = findCompleteColumns(boundaries).filter((_, index) => index % shard.of === shard.index);
  const [count, area] = [columns.length * PATCH_CLASSES.length, size.width * size.height];
  const patches = { ...size, count, images: allocateSharedBytes(count * area), labels: allocateSharedBytes(count) };
  columns.forEach((x, columnIndex) => {
    const rows = BOUNDARY_NAMES.map((name) => boundaries[name][x]!);
    let backgroundRow = random.below(image.height);
    while (rows.includes(backgroundRow)) backgroundRow = random.below(image.height);
    [backgroundRow, ...rows].forEach((y, label) => {
      const patchIndex = columnIndex * PATCH_CLASSES.length + label;
      copyRectangle(image, getPatchRectangle(x, y, size), patches.images.subarray(patchIndex * area));
      patches.labels[patchIndex] = label;
    });
  });
  return patches;
}
