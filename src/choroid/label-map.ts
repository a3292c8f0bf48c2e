import { createPlane, type Plane } from '../imaging/plane.ts';
import type { Segmentation } from './scan.ts';

/** The values of labels.png. */
export const LABEL_VALUES = { unknown: 0, retina: 1, stroma: 2, vessel: 3, sclera: 4 } as const;

export const isChoroid = (value: number): boolean => value === LABEL_VALUES.stroma || value === LABEL_VALUES.vessel;

/** The half-open range of rows from the minimum of `top` to the maximum of `bottom`, clamped to the image. */
export function getRowRange(top: Float64Array, bottom: Float64Array, height: number): [number, number] {
  const first = top.reduce((min, row) => (row < min ? row : min), height);
  const end = bottom.reduce((max, row) => (row > max ? row : max), first);
  return [Math.max(0, Math.floor(first)), Math.min(height, Math.ceil(end))];
}

/** Rasterizes the regions between the boundaries. A region that lacks one of its boundaries stays unknown. */
export function createLabelMap(segmentation: Omit<Segmentation, 'targets'>): Plane {
  const { width, height, boundaries, vessels } = segmentation;
  const map = createPlane(segmentation);
  const { pixels } = map;
  const { ilm, bm, csi } = boundaries;
  const allRows = Float64Array.from([...ilm, ...bm, ...csi]);
  const [top, end] = getRowRange(allRows, allRows, height);
  for (let y = top; y < height; y++) {
    // All rows below the lowest boundary are identical.
    if (y > end) {
      pixels.copyWithin(y * width, (y - 1) * width, y * width);
      continue;
    }
    const centre = y + 0.5;
    for (let x = 0, index = y * width; x < width; x++, index++) {
      if (centre >= csi[x]!) pixels[index] = LABEL_VALUES.sclera;
      else if (centre < bm[x]!) pixels[index] = centre >= ilm[x]! ? LABEL_VALUES.retina : LABEL_VALUES.unknown;
      else if (centre >= bm[x]! && centre < csi[x]!) {
        pixels[index] = vessels && vessels.pixels[index]! > 127 ? LABEL_VALUES.vessel : LABEL_VALUES.stroma;
      }
    }
  }
  return map;
}
