import { findRowRangeAtLeast } from '../imaging/plane.ts';
import { findColumnRuns } from './quality/column-runs.ts';
import type { FoveaMark, Prediction } from './scan.ts';
import { mapToReadGrid } from './transforms.ts';

/** Probability times 255. Pixels below it belong to no candidate. */
const MIN_PIXEL_PROBABILITY = 40;
/** Probability times 255. A valid candidate has at least one pixel that reaches it. */
const MIN_PEAK_PROBABILITY = 150;
/** The result is ambiguous if the second candidate's weight exceeds this fraction of the first's. */
const MAX_SECOND_WEIGHT_RATIO = 0.5;

/** The centroid of the strongest run of columns in the fovea map, on the read grid. Undefined if weak or ambiguous. */
export function findFoveaMark(prediction: Prediction): FoveaMark | undefined {
  const { retina } = prediction.cascade ?? {};
  const { fovea } = (retina ?? prediction).probabilities;
  const grid = retina ? { ...retina, transforms: [...prediction.transforms, ...retina.transforms] } : prediction;
  if (!fovea) return undefined;
  const { width, pixels } = fovea;
  const [startRow, endRow] = findRowRangeAtLeast(fovea, Math.floor(Math.log2(MIN_PIXEL_PROBABILITY)));
  const [weights, peaks] = [new Float64Array(width), new Uint8Array(width)];
  for (let y = startRow, index = startRow * width; y < endRow; y++) {
    for (let x = 0; x < width; x++, index++) {
      if (pixels[index]! < MIN_PIXEL_PROBABILITY) continue;
      weights[x]! += pixels[index]! / 255;
      peaks[x] = Math.max(peaks[x]!, pixels[index]!);
    }
  }
  const candidates = Array.from(
    findColumnRuns(width, (x) => weights[x]! > 0),
    ([start, end]) => {
      const runWeights = weights.subarray(start, end);
      const weight = runWeights.reduce((sum, value) => sum + value);
      const centroid = start + runWeights.reduce((sum, value, offset) => sum + value * offset, 0) / weight;
      // A run that touches the image's edge is truncated, so its centroid is biased.
      const isValid =
        start > 0 && end < width && peaks.subarray(start, end).some((peak) => peak >= MIN_PEAK_PROBABILITY);
      return { centroid, weight, isValid };
    },
  );
  const [first, second] = candidates.toSorted((a, b) => b.weight - a.weight);
  if (!first?.isValid || (second && second.weight > MAX_SECOND_WEIGHT_RATIO * first.weight)) return undefined;
  return { column: Math.round(mapToReadGrid(grid).mapColumn(first.centroid) * 10) / 10, weight: first.weight };
}
