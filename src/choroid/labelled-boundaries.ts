import { createPlane, type Plane, type Size } from '../imaging/plane.ts';
import { ANY_REGION, CHOROID, isIn, isNotIn, RETINA, SCLERA, VITREOUS, within } from './labels.ts';
import { BOUNDARY_NAMES, type Boundaries } from './scan.ts';

/** Extracts the boundaries from a label plane. A column is NaN where the labels do not determine the boundary. */
export function extractBoundaries({ width, height, pixels }: Plane): Boundaries {
  const createEmptyBoundary = () => new Float64Array(width).fill(NaN);
  const [ilm, bm, csi] = [createEmptyBoundary(), createEmptyBoundary(), createEmptyBoundary()];
  // Devices export BM without the CSI. The region below the retina is then labelled "choroid or sclera".
  const bmWithoutCsi = createEmptyBoundary();
  for (let y = height - 1; y >= 0; y--) {
    for (let x = 0; x < width; x++) {
      const label = pixels[y * width + x]!;
      if (isIn(label, RETINA)) ilm[x] = y;
      if (isIn(label, CHOROID | SCLERA) && isNotIn(pixels[(y - 1) * width + x] ?? 0, CHOROID)) bmWithoutCsi[x] = y;
      if (!isIn(label, CHOROID)) continue;
      if (Number.isNaN(bm[x])) csi[x] = y + 1;
      bm[x] = y;
    }
  }
  // Where a region ends at the image's edge or at unlabelled pixels, its boundary is unknown.
  const keepKnownEdges = (rows: Float64Array, region: number, offset: number) =>
    rows.map((row, x) => (isNotIn(pixels[(row + offset) * width + x] ?? 0, region) ? row : NaN));
  return {
    ilm: keepKnownEdges(ilm, RETINA, -1),
    bm: keepKnownEdges(bm, CHOROID, -1).map((row, x) => (Number.isNaN(row) ? bmWithoutCsi[x]! : row)),
    csi: keepKnownEdges(csi, CHOROID, 0),
  };
}

export const findCompleteColumns = (boundaries: Boundaries): number[] =>
  [...boundaries.bm.keys()].filter((x) => BOUNDARY_NAMES.every((name) => !Number.isNaN(boundaries[name][x])));

/** The regions above each boundary. */
const REGIONS_ABOVE = { ilm: VITREOUS, bm: VITREOUS | RETINA, csi: ANY_REGION & ~SCLERA };

/**
 * Converts boundaries to labels. Each boundary in a column excludes the regions on its other side. With
 * `emptyMeansNone`, a column with neither BM nor CSI has no choroid.
 */
export function rasterizeBoundaries(boundaries: Boundaries, size: Size, emptyMeansNone: boolean): Plane {
  const labels = createPlane(size);
  for (let x = 0; x < size.width; x++) {
    const presentNames = BOUNDARY_NAMES.filter((name) => !Number.isNaN(boundaries[name][x]));
    const possibleRegions =
      emptyMeansNone && presentNames.every((name) => name === 'ilm') ? ANY_REGION & ~CHOROID : ANY_REGION;
    for (let y = 0; y < size.height; y++) {
      let regions = possibleRegions;
      for (const name of presentNames)
        regions &= y + 0.5 < boundaries[name][x]! ? REGIONS_ABOVE[name] : ~REGIONS_ABOVE[name];
      // Crossing boundaries exclude every region, so the pixel is labelled unknown.
      labels.pixels[y * size.width + x] = regions === 0 ? 0 : within(regions);
    }
  }
  return labels;
}
