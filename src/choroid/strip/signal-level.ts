import { clamp, type Plane } from '../../imaging/plane.ts';
import { smoothColumns } from '../quality/column-runs.ts';
import { STANDARD_GREY, UNRECORDED } from '../standardize/standard-grid.ts';

/** The tissue that is examined: this many rows below the CSI, and this many columns to each side. */
const WINDOW = { rows: 16, radius: 40 };
/** Below this ratio of signal to noise, the SD grows in inverse proportion, up to `MAX_SD_FACTOR`. */
const MIN_SIGNAL_TO_NOISE = 2.2;
const MAX_SD_FACTOR = 2;

/**
 * For each column of a standardised `image`, a factor of 1 or more for the SD of `csi`. Where the tissue below the CSI
 * is hardly brighter than the noise, the network infers the CSI from the vessels above it, and is too sure of it.
 */
export function computeLowSignalFactors({ width, height, pixels }: Plane, csi: Float64Array): Float64Array {
  const [means, meanSquares] = [csi.slice(), csi.slice()];
  csi.forEach((row, x) => {
    let [count, total, totalSquares] = [0, 0, 0];
    for (let y = Math.ceil(row); y < Math.min(height, row + WINDOW.rows); y++) {
      const value = pixels[y * width + x] ?? UNRECORDED;
      if (value === UNRECORDED) continue;
      count++;
      total += value;
      totalSquares += value * value;
    }
    means[x] = total / count;
    meanSquares[x] = totalSquares / count;
  });
  const smoothedSquares = smoothColumns(meanSquares, WINDOW.radius);
  return smoothColumns(means, WINDOW.radius).map((mean, x) => {
    const noise = Math.sqrt(Math.max(0, smoothedSquares[x]! - mean * mean));
    const signal = mean - STANDARD_GREY.noiseFloor;
    return signal > 0 ? clamp((MIN_SIGNAL_TO_NOISE * noise) / signal, 1, MAX_SD_FACTOR) : MAX_SD_FACTOR;
  });
}
