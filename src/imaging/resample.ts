import { clamp, createPlane, findRowRangeAtLeast, type Plane, type Size } from './plane.ts';

/**
 * A regular grid over a source plane, in source pixels whose edges are integers. The left edge of grid column `x` lies
 * at `left + x * stepX`. A negative `stepX` mirrors the plane.
 */
export interface SamplingGrid extends Size {
  left: number;
  top: number;
  stepX: number;
  stepY: number;
}

/** The grid that maps a resampled plane back to a source of `sourceSize`. */
export const invertGrid = ({ left, top, stepX, stepY }: SamplingGrid, sourceSize: Size): SamplingGrid => ({
  width: sourceSize.width,
  height: sourceSize.height,
  left: -left / stepX,
  top: -top / stepY,
  stepX: 1 / stepX,
  stepY: 1 / stepY,
});

/** Unlike linear interpolation, the quadratic B-spline blurs by the same amount at every sub-pixel offset. */
function evaluateSpline(distance: number): number {
  const absolute = Math.abs(distance);
  return absolute < 0.5 ? 0.75 - absolute ** 2 : Math.max(0, 1.5 - absolute) ** 2 / 2;
}

/** Filters are applied three taps at a time, which is all of them unless the grid is coarser than the source. */
const TAPS_PER_PASS = 3;

/** For each pass, the source indices and weights of each of `count` samples along an axis. A sample's weights sum to 1. */
function createFilterPasses(start: number, step: number, count: number, sourceLength: number) {
  // Up to this step, the unscaled spline is a sufficient low-pass filter.
  const scale = Math.abs(step) <= 1.15 ? 1 : Math.abs(step);
  const tapCount = TAPS_PER_PASS * Math.ceil(scale);
  const passes = Array.from({ length: tapCount / TAPS_PER_PASS }, () => ({
    indices: new Int32Array(TAPS_PER_PASS * count),
    weights: new Float32Array(TAPS_PER_PASS * count),
  }));
  for (let sample = 0; sample < count; sample++) {
    const centre = start + (sample + 0.5) * step - 0.5;
    const first = Math.ceil(centre - tapCount / 2);
    let total = 0;
    for (let tap = 0; tap < tapCount; tap++) total += evaluateSpline((first + tap - centre) / scale);
    for (let tap = 0; tap < tapCount; tap++) {
      const { indices, weights } = passes[Math.floor(tap / TAPS_PER_PASS)]!;
      const index = TAPS_PER_PASS * sample + (tap % TAPS_PER_PASS);
      indices[index] = clamp(first + tap, 0, sourceLength - 1);
      weights[index] = evaluateSpline((first + tap - centre) / scale) / total;
    }
  }
  return passes;
}

type FilterPass = ReturnType<typeof createFilterPasses>[number];

function addWeightedRows(total: Float32Array, { width, pixels }: Plane, { indices, weights }: FilterPass, y: number) {
  const [first, second, third] = [indices[3 * y]! * width, indices[3 * y + 1]! * width, indices[3 * y + 2]! * width];
  const [a, b, c] = [weights[3 * y]!, weights[3 * y + 1]!, weights[3 * y + 2]!];
  for (let x = 0; x < width; x++)
    total[x]! += a * pixels[first + x]! + b * pixels[second + x]! + c * pixels[third + x]!;
}

function addWeightedColumns(total: Float32Array, row: Float32Array, { indices, weights }: FilterPass) {
  for (let x = 0, tap = 0; x < total.length; x++, tap += 3) {
    total[x]! +=
      row[indices[tap]!]! * weights[tap]! +
      row[indices[tap + 1]!]! * weights[tap + 1]! +
      row[indices[tap + 2]!]! * weights[tap + 2]!;
  }
}

/** Resamples with anti-aliasing, and maps each value to `value * gain + offset`. Rows outside the source are 0. */
export function resampleImage(image: Plane, grid: SamplingGrid, { gain, offset } = { gain: 1, offset: 0 }): Plane {
  const result = createPlane(grid);
  const { width, pixels: target } = result;
  const rowPasses = createFilterPasses(grid.top, grid.stepY, grid.height, image.height);
  const columnPasses = createFilterPasses(grid.left, grid.stepX, width, image.width);
  const [sourceRow, targetRow] = [new Float32Array(image.width), new Float32Array(width)];
  // Most rows of a probability map are empty.
  const [firstRow, endRow] = offset === 0 ? findRowRangeAtLeast(image, 0) : [0, image.height];
  const reach = 2 * Math.max(1, grid.stepY);
  for (let y = 0; y < grid.height; y++) {
    const sourceY = grid.top + (y + 0.5) * grid.stepY;
    if (sourceY < Math.max(0, firstRow - reach) || sourceY > Math.min(image.height, endRow + reach)) continue;
    sourceRow.fill(0);
    targetRow.fill(0);
    for (const pass of rowPasses) addWeightedRows(sourceRow, image, pass, y);
    for (const pass of columnPasses) addWeightedColumns(targetRow, sourceRow, pass);
    for (let x = 0; x < width; x++) {
      const value = (targetRow[x]! * gain + offset + 0.5) | 0;
      target[y * width + x] = value < 0 ? 0 : value > 255 ? 255 : value;
    }
  }
  return result;
}

/** Takes the nearest source pixel, so that no new value appears. Pixels outside the source are 0. */
export function resampleLabels({ width, height, pixels }: Plane, grid: SamplingGrid): Plane {
  const result = createPlane(grid);
  const target = result.pixels;
  const columns = new Int32Array(grid.width).map((_, x) => Math.floor(grid.left + (x + 0.5) * grid.stepX));
  const isInside = (column: number) => column >= 0 && column < width;
  const [firstX, lastX] = [Math.max(0, columns.findIndex(isInside)), columns.findLastIndex(isInside)];
  for (let y = 0; y < grid.height; y++) {
    const row = Math.floor(grid.top + (y + 0.5) * grid.stepY) | 0;
    if (row < 0 || row >= height) continue;
    const [sourceStart, targetStart] = [row * width, y * columns.length];
    for (let x = firstX; x <= lastX; x++) target[targetStart + x] = pixels[sourceStart + columns[x]!]!;
  }
  return result;
}
