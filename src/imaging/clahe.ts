import { LEVEL_COUNT, claheKernels } from './clahe-tiles.ts';
import { clamp, createPlane, createDataView, type Plane, type Size } from './plane.ts';

/** Maps any non-negative `index` into [0, length) by reflection, as OpenCV's BORDER_REFLECT_101 does. */
function reflectIndex(index: number, length: number): number {
  const period = Math.max(1, 2 * length - 2);
  return Math.min(index % period, period - (index % period)) % length;
}

/** Returns LEVEL_COUNT bins for each tile. Pixels outside the image are read by reflection. */
function computeTileHistograms({ width, height, pixels }: Plane, tile: Size, grid: number): Int32Array {
  const histograms = new Int32Array(grid * grid * LEVEL_COUNT);
  const view = createDataView(pixels);
  for (let index = 0; index < grid * grid; index++) {
    const left = (index % grid) * tile.width;
    const top = Math.floor(index / grid) * tile.height;
    const visible = {
      left,
      top,
      width: clamp(width - left, 0, tile.width),
      height: clamp(height - top, 0, tile.height),
    };
    const counts = claheKernels.computeHistogram(view, width, visible);
    for (let y = 0; y < tile.height; y++)
      for (let x = y < visible.height ? visible.width : 0; x < tile.width; x++)
        counts[pixels[reflectIndex(top + y, height) * width + reflectIndex(left + x, width)]!]!++;
    histograms.set(counts, index * LEVEL_COUNT);
  }
  return histograms;
}

/** Inclusive range of the grey values that occur. */
interface ValueRange {
  minValue: number;
  maxValue: number;
}

function findValueRange(histograms: Int32Array): ValueRange {
  let [minValue, maxValue] = [LEVEL_COUNT - 1, 0];
  // Search each histogram only outside the range found so far.
  for (let start = 0; start < histograms.length; start += LEVEL_COUNT) {
    for (let value = 0; value < minValue; value++) if (histograms[start + value] !== 0) minValue = value;
    for (let value = LEVEL_COUNT - 1; value > maxValue; value--) if (histograms[start + value] !== 0) maxValue = value;
  }
  return { minValue, maxValue };
}

const mergeRanges = (a: ValueRange, b: ValueRange): ValueRange => ({
  minValue: Math.min(a.minValue, b.minValue),
  maxValue: Math.max(a.maxValue, b.maxValue),
});

const powersByGamma = new Map<number, Float64Array>();

/**
 * Lookup table that raises values to `gamma` and rescales [minValue, maxValue] to [0, 255]. A constant image is
 * unchanged.
 */
function createGammaTable({ minValue, maxValue }: ValueRange, gamma: number): Uint8ClampedArray {
  const curve = new Uint8ClampedArray(LEVEL_COUNT).fill(minValue);
  const powers = powersByGamma.getOrInsertComputed(gamma, () => Float64Array.from(curve, (_, value) => value ** gamma));
  for (let value = minValue; minValue < maxValue && value <= maxValue; value++)
    curve[value] = (255 * (powers[value]! - powers[minValue]!)) / (powers[maxValue]! - powers[minValue]!);
  return curve;
}

/** The intervals of an axis between tile centres, each with the indices of the two tiles that it interpolates. */
function computeSpans(length: number, tileLength: number, grid: number) {
  const getSpanStart = (index: number) => clamp(Math.ceil((index - 0.5) * tileLength), 0, length) | 0;
  return Array.from({ length: grid + 1 }, (_, index) => ({
    start: getSpanStart(index),
    end: getSpanStart(index + 1),
    weight: getSpanStart(index) / tileLength + 0.5 - index,
    weightStep: 1 / tileLength,
    before: Math.max(0, index - 1),
    after: Math.min(grid - 1, index),
  }));
}

/**
 * Normalised gamma correction, and then contrast-limited adaptive histogram equalisation on `grid` x `grid` tiles.
 * `clipLimit` is as in OpenCV.
 */
export function applyClahe(
  image: Plane,
  { gamma, clipLimit, grid }: { gamma: number; clipLimit: number; grid: number },
): Plane {
  const { width, height } = image;
  // OpenCV pads both axes if either length is not a multiple of `grid`.
  const extension = width % grid === 0 && height % grid === 0 ? 0 : 1;
  const tile = { width: Math.floor(width / grid) + extension, height: Math.floor(height / grid) + extension };
  const area = tile.width * tile.height;
  const limit = clamp(Math.floor((clipLimit * area) / LEVEL_COUNT), 1, area) | 0;
  const tiles = computeTileHistograms(image, tile, grid);
  // Retinal layers are roughly horizontal, so each row of tiles has a narrow range of values.
  const ranges = Array.from({ length: grid }, (_, row) =>
    findValueRange(tiles.subarray(row * grid * LEVEL_COUNT, (row + 1) * grid * LEVEL_COUNT)),
  );
  claheKernels.gammaTable.set(createGammaTable(ranges.reduce(mergeRanges), gamma));
  for (let index = 0; index < grid * grid; index++) {
    const { minValue, maxValue } = ranges[Math.floor(index / grid)]!;
    claheKernels.equaliseTile(tiles, index * LEVEL_COUNT, minValue, maxValue, area, limit);
  }

  const result = createPlane(image);
  const [source, target] = [createDataView(image.pixels), createDataView(result.pixels)];
  // With this denominator, column weights are exact for tiles up to 128 columns wide.
  const weightScale = Math.min(256, 2 * tile.width);
  const columnSpans = computeSpans(width, tile.width, grid);
  for (const rows of computeSpans(height, tile.height, grid)) {
    const [upper, lower] = [rows.before * grid, rows.after * grid];
    const { minValue, maxValue } = mergeRanges(ranges[rows.before]!, ranges[rows.after]!);
    claheKernels.advanceCell(tiles, upper * LEVEL_COUNT, lower * LEVEL_COUNT, minValue, maxValue, weightScale);
    for (const columns of columnSpans) {
      claheKernels.advanceCell(
        tiles,
        (upper + columns.after) * LEVEL_COUNT,
        (lower + columns.after) * LEVEL_COUNT,
        minValue,
        maxValue,
        weightScale,
      );
      claheKernels.fillCell(source, target, width, columns, rows, weightScale);
    }
  }
  return result;
}
