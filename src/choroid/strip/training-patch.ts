import { createPlane, padOrCropPlane, type Plane } from '../../imaging/plane.ts';
import { shiftColumns } from '../../imaging/shift-columns.ts';
import {
  CHOROID,
  isIn,
  isNotIn,
  NO_TISSUE,
  RETINA,
  SCLERA,
  VESSEL,
  VESSELS_KNOWN,
  VITREOUS,
  within,
} from '../labels.ts';
import { requireLabels } from '../require-labels.ts';
import type { Scan } from '../scan.ts';
import { UNRECORDED } from '../standardize/standard-grid.ts';
import { computeBaseline, computeStripOffsets, extractStripImage, STRIP_ROWS } from './flatten.ts';

/** The first network halves the columns, and both need multiples of 32. */
export const CASCADE_WIDTH_MULTIPLE = 64;

/** The first row of choroid in each column, or NaN. It is cheaper than `extractBoundaries`, and needs no retina. */
function findChoroidTop({ width, height, pixels }: Plane): Float64Array {
  const rows = new Float64Array(width).fill(NaN);
  for (let y = height - 1; y >= 0; y--)
    for (let x = 0, index = y * width; x < width; x++, index++) if (isIn(pixels[index]!, CHOROID)) rows[x] = y;
  return rows;
}

/**
 * Rewrites each column of a strip's labels as choroid, then a range in which the CSI may lie, then sclera. Only the
 * choroid keeps its vessel labels. A column without choroid becomes unknown.
 */
function simplifyStripLabels({ width, height, pixels }: Plane): void {
  const [firstRows, lastRows, endRows] = [new Int32Array(width).fill(-1), new Int32Array(width), new Int32Array(width)];
  // The last row is never taken as choroid, so that a CSI below the strip has a row.
  for (let y = 0, index = 0; y < height - 1; y++) {
    for (let x = 0; x < width; x++, index++) {
      if (isIn(pixels[index]!, CHOROID)) {
        if (firstRows[x]! < 0) firstRows[x] = y;
        lastRows[x] = y;
        endRows[x] = height;
      } else if (y < endRows[x]! && isNotIn(pixels[index]!, CHOROID)) endRows[x] = y;
    }
  }
  for (let y = 0, index = 0; y < height; y++) {
    for (let x = 0; x < width; x++, index++) {
      if (firstRows[x]! < 0) pixels[index] = 0;
      else if (y < firstRows[x]!) pixels[index] = within(VITREOUS | RETINA);
      else if (y <= lastRows[x]!) pixels[index] = within(CHOROID) | (pixels[index]! & (VESSELS_KNOWN | VESSEL));
      else pixels[index] = y < endRows[x]! ? within(CHOROID | SCLERA) : within(SCLERA);
    }
  }
}

function stackPlanes(upper: Plane, lower: Plane): Plane {
  const result = createPlane({ width: upper.width, height: upper.height + lower.height });
  result.pixels.set(upper.pixels);
  result.pixels.set(lower.pixels, upper.pixels.length);
  return result;
}

/** A cascade trains on one plane: the strip along the labelled BM in its first rows, and the patch below it. */
export function stackStripOnPatch(patch: Scan): Scan {
  const width = (CASCADE_WIDTH_MULTIPLE * Math.ceil(patch.image.width / CASCADE_WIDTH_MULTIPLE)) | 0;
  const size = { width, height: patch.image.height };
  const [patchImage, patchLabels] = [padOrCropPlane(patch.image, size), padOrCropPlane(requireLabels(patch), size)];
  const offsets = computeStripOffsets(computeBaseline(findChoroidTop(patchLabels)));
  const stripLabels = shiftColumns(patchLabels, offsets, STRIP_ROWS.total);
  simplifyStripLabels(stripLabels);
  const image = stackPlanes(extractStripImage(patchImage, offsets), patchImage);
  const labels = stackPlanes(stripLabels, patchLabels);
  // Without a label, the first network could predict anything in the padding of a scan.
  for (let index = stripLabels.pixels.length; index < labels.pixels.length; index++)
    if (labels.pixels[index] === 0 && image.pixels[index] === UNRECORDED) labels.pixels[index] = NO_TISSUE;
  return { ...patch, image, labels };
}
