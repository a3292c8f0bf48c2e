import type { Plane } from '../imaging/plane.ts';

/** Added to every edge, as in the paper. */
export const MIN_EDGE_WEIGHT = 1e-5;

/**
 * Kugelman's search of a boundary's probability map. Each pixel is a vertex, with edges to the next column up to
 * `maxStep` rows away that weigh 2 - (its probability + theirs) + MIN_EDGE_WEIGHT. A column of probability 1 is added at
 * each end, with edges downwards too, and the path runs from the top left to the bottom right. All other edges
 * advance one column, so one sweep finds what Dijkstra's algorithm would.
 */
export function searchBoundaryGraph(
  { width, height, pixels }: Plane,
  maxStep: number,
): { rows: Int32Array; cost: number } {
  const steps = new Int8Array((width + 1) * height);
  // Each vertex's cost so far, plus its share of the edge that leaves it.
  let pathCosts = Float64Array.from({ length: height }, (_, row) => row * MIN_EDGE_WEIGHT);
  let nextCosts = new Float64Array(height);

  for (let column = 0; column <= width; column++) {
    for (let row = 0; row < height; row++) {
      let step = 0;
      let bestCost = pathCosts[row]!;
      for (let from = Math.max(0, row - maxStep), last = Math.min(height - 1, row + maxStep); from <= last; from++) {
        if (pathCosts[from]! >= bestCost) continue;
        bestCost = pathCosts[from]!;
        step = from - row;
      }
      steps[column * height + row] = step;
      nextCosts[row] = bestCost + MIN_EDGE_WEIGHT + (column < width ? 2 - pixels[row * width + column]! / 127.5 : 0);
    }
    [pathCosts, nextCosts] = [nextCosts, pathCosts];
  }

  const endCosts = pathCosts.map((total, row) => total + (height - 1 - row) * MIN_EDGE_WEIGHT);
  const cost = endCosts.reduce((minCost, total) => Math.min(minCost, total));
  const rows = new Int32Array(width);
  for (let column = width, row = endCosts.indexOf(cost); column > 0; column--)
    rows[column - 1] = row += steps[column * height + row]!;
  return { rows, cost };
}
