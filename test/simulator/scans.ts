import { extractBoundaries } from '../../src/choroid/labelled-boundaries.ts';
import { CHOROID, isIn, VESSEL } from '../../src/choroid/labels.ts';
import type { Size } from '../../src/imaging/plane.ts';
import type { Variety } from '../../src/simulator/scene.ts';
import { simulateScan } from '../../src/simulator/simulate.ts';
import { Random } from '../../src/util/random.ts';

/** Simulates the scans with seeds 0 to `count` - 1. */
export const simulateBatch = (count: number, size: Size, variety: Variety) =>
  Promise.all(Array.from({ length: count }, (_, seed) => simulateScan(size, new Random(seed), variety)));

/** One image column from BM down. */
export interface ColumnProfile {
  rowUm: number;
  /** Rows from BM to the CSI. */
  rowCount: number;
  /** For each row to the bottom of the image. */
  greys: number[];
  /** For each row to the CSI. */
  isLumen: boolean[];
}

/** The columns of `scan` whose BM and CSI are both in the frame. */
export function extractProfiles({
  image,
  labels,
  spacingUm,
}: Awaited<ReturnType<typeof simulateScan>>): ColumnProfile[] {
  const { bm, csi } = extractBoundaries(labels!);
  const readColumn = (pixels: Uint8Array, x: number, endRow: number) =>
    Array.from({ length: endRow - bm[x]! }, (_, row) => pixels[(bm[x]! + row) * image.width + x]!);
  return [...bm.keys()]
    .filter((x) => csi[x]! > bm[x]! && isIn(labels!.pixels[bm[x]! * image.width + x]!, CHOROID))
    .map((x) => ({
      rowUm: spacingUm!.y,
      rowCount: csi[x]! - bm[x]!,
      greys: readColumn(image.pixels, x, image.height),
      isLumen: readColumn(labels!.pixels, x, csi[x]!).map((label) => (label & VESSEL) !== 0),
    }));
}
