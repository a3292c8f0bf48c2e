import type { Plane } from '../imaging/plane.ts';
import { mean, sumOfSquares } from '../statistics/descriptive.ts';

const GREY_LEVEL_COUNT = 256;
const MAX_SAMPLED_ROWS = 128;
const MIN_WIDTH_FRACTION = 0.15;
const MIN_GREY_STEP = 20;
const MIN_VARIANCE_EXPLAINED = 0.6;
const STRIP = { columns: 4, bands: 24 };
/** The minimum correlation between neighbouring strips of one B-scan. */
const MIN_STRIP_CORRELATION = 0.85;

/** For each column, the grey value at the 1/3 quantile. */
function computeDarkLevels({ width, height, pixels }: Plane): number[] {
  const rows = Math.min(height, MAX_SAMPLED_ROWS);
  const counts = new Uint8Array(width * GREY_LEVEL_COUNT);
  for (let index = 0; index < rows; index++) {
    const start = Math.floor((index * height) / rows) * width;
    for (let x = 0; x < width; x++) counts[x * GREY_LEVEL_COUNT + pixels[start + x]!]!++;
  }
  return Array.from({ length: width }, (_, x) => {
    let level = 0;
    for (
      let cumulativeCount = counts[x * GREY_LEVEL_COUNT]!;
      3 * cumulativeCount <= rows;
      cumulativeCount += counts[x * GREY_LEVEL_COUNT + level]!
    )
      level++;
    return level;
  });
}

/**
 * The mean grey of each horizontal band of a strip of columns, centred and scaled to unit norm. NaN for a uniform
 * strip.
 */
function computeStripProfile({ width, height, pixels }: Plane, left: number): number[] {
  const bands = Array.from({ length: STRIP.bands }, (_, band) => {
    const [top, bottom] = [band, band + 1].map((edge) => Math.floor((edge * height) / STRIP.bands)) as [number, number];
    let total = 0;
    for (let y = top; y < bottom; y++)
      for (let x = left; x < left + STRIP.columns; x++) total += pixels[y * width + x]!;
    return total / (bottom - top);
  });
  const meanLevel = mean(bands);
  const length = Math.sqrt(sumOfSquares(bands.map((grey) => grey - meanLevel)));
  return bands.map((grey) => (grey - meanLevel) / length);
}

/** True if the layers continue through all columns near `seam`, as in a tilted scan whose tissue fills one side. */
function isContinuousAcross(image: Plane, seam: number): boolean {
  const radius = Math.floor(MIN_WIDTH_FRACTION * image.width);
  for (let x = seam - radius; x + 3 * STRIP.columns <= seam + radius; x += STRIP.columns) {
    // The strip between the two is skipped, since it may straddle the seam.
    const [left, right] = [computeStripProfile(image, x), computeStripProfile(image, x + 2 * STRIP.columns)];
    const correlation = left.reduce((sum, grey, band) => sum + grey * right[band]!, 0);
    if (!(correlation >= MIN_STRIP_CORRELATION)) return false;
  }
  return true;
}

/**
 * Detects a fundus image beside a B-scan, and returns the B-scan's column range. Much of any A-scan is dark and little
 * of a fundus image is, so the columns' dark level has a single step at the seam.
 */
export function findFundusPanel(image: Plane): { left: number; width: number } | undefined {
  const levels = computeDarkLevels(image);
  const [count, meanLevel] = [levels.length, mean(levels)];
  let best = { seam: 0, step: 0, explained: 0 };
  for (let seam = 1, cumulativeDeviation = 0; seam < count; seam++) {
    cumulativeDeviation += levels[seam - 1]! - meanLevel;
    const step = cumulativeDeviation / seam + cumulativeDeviation / (count - seam);
    const isWideEnough = Math.min(seam, count - seam) >= MIN_WIDTH_FRACTION * count;
    if (isWideEnough && step * cumulativeDeviation > best.explained)
      best = { seam, step, explained: step * cumulativeDeviation };
  }
  const { seam, step, explained } = best;
  // A fundus image is roughly square, so its width is at least half the image height.
  const panelWidth = step > 0 ? seam : count - seam;
  const isStep =
    Math.abs(step) >= MIN_GREY_STEP &&
    explained >= MIN_VARIANCE_EXPLAINED * sumOfSquares(levels.map((level) => level - meanLevel));
  if (!isStep || panelWidth < image.height / 2 || count - panelWidth < image.height / 2) return undefined;
  if (isContinuousAcross(image, seam)) return undefined;
  return step > 0 ? { left: seam, width: count - seam } : { left: 0, width: seam };
}
