import { clamp, type Plane } from '../../imaging/plane.ts';
import { shiftColumns } from '../../imaging/shift-columns.ts';
import { mean } from '../../statistics/descriptive.ts';
import { smoothColumns } from '../quality/column-runs.ts';
import { UNRECORDED } from '../standardize/standard-grid.ts';

/** At 3.9 um for each row, the strip reaches 905 um below BM. */
export const STRIP_ROWS = { total: 256, aboveBm: 24 };
export const BASELINE_SMOOTHING_RADIUS = 2;
/** The rows of a strip that hold the RPE, and the inner choroid. */
export const RPE_ROWS = [STRIP_ROWS.aboveBm - 12, STRIP_ROWS.aboveBm] as const;
export const INNER_CHOROID_ROWS = [STRIP_ROWS.aboveBm + 5, STRIP_ROWS.aboveBm + 30] as const;
export const STRIP_GREY = { rpe: 220, innerChoroid: 135 };
export const GAMMA_RANGE = [0.4, 2] as const;

/** BM with its gaps interpolated and its ends extended, smoothed. All zeros if no column has BM. */
export function computeBaseline(bm: Float64Array): Float64Array {
  const filled = bm.slice();
  let previous = -1;
  for (let x = 0; x <= bm.length; x++) {
    if (x < bm.length && Number.isNaN(bm[x])) continue;
    const [from, to] = [bm[previous] ?? bm[x] ?? 0, bm[x] ?? bm[previous] ?? 0];
    for (let gap = previous + 1; gap < x; gap++) filled[gap] = from + ((to - from) * (gap - previous)) / (x - previous);
    previous = x;
  }
  return smoothColumns(smoothColumns(filled, BASELINE_SMOOTHING_RADIUS), BASELINE_SMOOTHING_RADIUS);
}

/** For each column, the row of the scan at which its strip starts. */
export const computeStripOffsets = (baseline: Float64Array): Int32Array =>
  Int32Array.from(baseline, (row) => Math.round(row) - STRIP_ROWS.aboveBm);

function computeRowMeans({ width, pixels }: Plane, [firstRow, endRow]: readonly [number, number]): number[] {
  return Array.from({ length: endRow - firstRow }, (_, row) => {
    let [total, count] = [0, 0];
    for (const value of pixels.subarray((firstRow + row) * width, (firstRow + row + 1) * width)) {
      total += value;
      if (value !== UNRECORDED) count++;
    }
    return total / count;
  }).filter(Number.isFinite);
}

/**
 * The strip of a standardised scan. A power curve gives the RPE and the inner choroid fixed grey values, which
 * brightens a dim choroid and cancels most of a device's display curve.
 */
export function extractStripImage(image: Plane, offsets: Int32Array): Plane {
  const strip = shiftColumns(image, offsets, STRIP_ROWS.total);
  const rpe = Math.max(1, ...computeRowMeans(strip, RPE_ROWS));
  const contrast = Math.min(0.99, mean(computeRowMeans(strip, INNER_CHOROID_ROWS)) / rpe);
  const gamma = clamp(Math.log(STRIP_GREY.innerChoroid / STRIP_GREY.rpe) / Math.log(contrast) || 1, ...GAMMA_RANGE);
  const curve = Uint8ClampedArray.from({ length: 256 }, (_, value) =>
    value === UNRECORDED ? UNRECORDED : Math.max(1, STRIP_GREY.rpe * (value / rpe) ** gamma),
  );
  const { pixels } = strip;
  for (let index = 0; index < pixels.length; index++) pixels[index] = curve[pixels[index]!]!;
  return strip;
}
