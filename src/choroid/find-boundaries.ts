import { clamp, findRowRangeAtLeast, type Plane } from '../imaging/plane.ts';
import type { Boundaries } from './scan.ts';
import { ABSENT, findShortestPath } from './shortest-path.ts';

/** Both costs are in units of one misclassified pixel. */
export interface PathCosts {
  stepCost: number;
  gapCost: number;
}

export const DEFAULT_COSTS: PathCosts = { stepCost: 0.3, gapCost: 30 };

/** The costs that give the same path on a grid in which each column stands for `columnWidth` columns. */
export const scaleCosts = ({ stepCost, gapCost }: PathCosts, columnWidth: number): PathCosts => ({
  stepCost: stepCost / columnWidth,
  gapCost: gapCost / columnWidth,
});

/** The gain from assigning a pixel to a layer: from -1 at probability byte 0 to 1 at 255. */
const computeGain = (probability: number) => probability / 127.5 - 1;

const GAINS = Float64Array.from({ length: 256 }, (_, probability) => computeGain(probability));

/** Makes an empty band cost more than a gap, so that a path does not continue through a column without tissue. */
export const MIN_THICKNESS_ROWS = 1;

const HALF_PROBABILITY_BIT = 7;

/** Crops to the rows in which any pixel has a probability above 0.5. No optimal path leaves them. */
function cropToLikelyRows(plane: Plane) {
  const [first, end] = findRowRangeAtLeast(plane, HALF_PROBABILITY_BIT);
  const toImageRows = (path: Int32Array) => path.map((row) => (row === ABSENT ? ABSENT : row + first));
  return {
    first,
    rows: Math.max(1, end - first),
    pixels: plane.pixels.subarray(first * plane.width),
    toImageRows,
  };
}

/**
 * Finds a layer's upper edge. A row's gain is that of the best band that starts there and ends at or above
 * `lowerLimit`.
 */
function findUpperEdge(plane: Plane, { stepCost, gapCost }: PathCosts, lowerLimit?: Int32Array): Int32Array {
  const { width, height } = plane;
  const { first, rows, pixels, toImageRows } = cropToLikelyRows(plane);
  const path = findShortestPath({
    stepCost,
    gapCost,
    columns: width,
    rows,
    fillCosts(column, rowCosts) {
      const end = clamp((lowerLimit && lowerLimit[column] !== ABSENT ? lowerLimit[column]! : height) - first, 0, rows);
      rowCosts.fill(Infinity, end);
      for (let row = end - 1, bandGain = 0; row >= 0; row--) {
        bandGain = (bandGain > 0 ? bandGain : 0) + GAINS[pixels[row * width + column]!]!;
        rowCosts[row] = MIN_THICKNESS_ROWS - bandGain;
      }
    },
  });
  return toImageRows(path);
}

/** Finds the lower edge of the band that starts at `top`. It exists wherever `top` does. */
function findLowerEdge(plane: Plane, { stepCost }: PathCosts, top: Int32Array): Int32Array {
  const { width } = plane;
  const { first, rows, pixels, toImageRows } = cropToLikelyRows(plane);
  const path = findShortestPath({
    stepCost,
    gapCost: 0,
    columns: width,
    rows: rows + 1,
    fillCosts(column, rowCosts) {
      rowCosts.fill(Infinity);
      if (top[column] === ABSENT) return;
      // The initial offset exceeds any band or step cost, so that a gap is never cheaper.
      for (let row = top[column]! - first, bandGain = 2 * (rows + 1) * (1 + stepCost); row < rows; row++) {
        bandGain += GAINS[pixels[row * width + column]!]!;
        rowCosts[row + 1] = -bandGain;
      }
    },
  });
  return toImageRows(path);
}

/**
 * Interpolates each row to where the probability crosses 0.5. A row at the image's edge is not a boundary, and becomes
 * NaN.
 */
function refineToSubpixel(path: Int32Array, { width, height, pixels }: Plane): Float64Array {
  return Float64Array.from(path, (row, column) => {
    if (row <= 0 || row >= height) return NaN;
    const [above, below] = [
      computeGain(pixels[(row - 1) * width + column]!),
      computeGain(pixels[row * width + column]!),
    ];
    return above * below < 0 ? row - 0.5 + above / (above - below) : row;
  });
}

/**
 * Finds the ILM, BM and CSI on the probability maps' grid. BM constrains the other two, so that no boundaries cross.
 */
export function findBoundaries(choroid: Plane, retina: Plane | undefined, costs: PathCosts): Boundaries {
  const bm = findUpperEdge(choroid, costs);
  const ilm = retina
    ? refineToSubpixel(findUpperEdge(retina, costs, bm), retina)
    : new Float64Array(bm.length).fill(NaN);
  return { ilm, bm: refineToSubpixel(bm, choroid), csi: refineToSubpixel(findLowerEdge(choroid, costs, bm), choroid) };
}
