import { findRowRangeAtLeast, type Plane } from '../../imaging/plane.ts';

/**
 * For each probability byte, 255 times the probability that the likelier class is wrong. Under 2% is noise, and counts
 * as 0.
 */
const ERROR_PROBABILITIES = Uint8Array.from({ length: 256 }, (_, value) => Math.min(value, 255 - value))
  .fill(0, 0, 6)
  .fill(0, 250);

/**
 * For each column, the expected number of misclassified pixels `above` the row `splitRows[x]`, and from that row down
 * (`below`). Around a boundary, this equals its expected error in rows. NaN where `splitRows` is NaN.
 */
export function computeExpectedError(plane: Plane, splitRows: Float64Array) {
  const { width, pixels } = plane;
  const [first, end] = findRowRangeAtLeast(plane, 2);
  const above = splitRows.map((row) => (Number.isNaN(row) ? NaN : 0));
  const below = above.slice();
  for (let y = first, index = first * width; y < end; y++) {
    for (let x = 0; x < width; x++, index++) {
      const errorProbability = ERROR_PROBABILITIES[pixels[index]!]!;
      if (errorProbability > 0) (y < splitRows[x]! ? above : below)[x]! += errorProbability / 255;
    }
  }
  return { above, below };
}

/** The expected fraction of misclassified pixels between the boundaries `top` and `bottom`. */
export function computeExpectedErrorRate({ width, pixels }: Plane, top: Float64Array, bottom: Float64Array): number {
  let [total, count] = [0, 0];
  for (let x = 0; x < width; x++) {
    for (let y = Math.ceil(top[x]!); y < bottom[x]! - 0.5; y++, count++)
      total += ERROR_PROBABILITIES[pixels[y * width + x]!]!;
  }
  return total / 255 / count;
}

/** The same fraction for each column. NaN where either boundary is. */
export function computeColumnErrorRates(
  { width, height, pixels }: Plane,
  top: Float64Array,
  bottom: Float64Array,
): Float64Array {
  return top.map((topRow, x) => {
    let [total, count] = [0, 0];
    for (let y = Math.max(0, Math.ceil(topRow)); y < Math.min(height, bottom[x]! - 0.5); y++, count++)
      total += ERROR_PROBABILITIES[pixels[y * width + x]!]!;
    return Number.isNaN(topRow + bottom[x]!) ? NaN : total / 255 / Math.max(1, count);
  });
}
