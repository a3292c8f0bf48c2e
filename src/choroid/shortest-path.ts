/** A cost grid. A path visits the columns from left to right, and selects one row or a gap in each. */
export interface PathProblem {
  columns: number;
  rows: number;
  /** Writes the cost of each row of `column` into `costs`. Infinity forbids a row. A gap in the column costs 0. */
  fillCosts(column: number, costs: Float64Array): void;
  /** The cost for each row of vertical movement between adjacent columns. */
  stepCost: number;
  /** The cost for each end of a gap, except at the left and right edges of the grid. */
  gapCost: number;
}

export const ABSENT = -1;

/**
 * Returns the minimum-cost path, as a row or ABSENT for each column. Steps may have any height, yet the time is linear
 * in the cell count: since the step cost is linear, one downward and one upward sweep find each row's best predecessor.
 */
export function findShortestPath({ columns, rows, fillCosts, stepCost, gapCost }: PathProblem): Int32Array {
  const predecessors = new Int32Array(columns * rows);
  const gapPredecessors = new Int32Array(columns);
  const totals = new Float64Array(rows);
  const costs = new Float64Array(rows);
  let gapTotal = 0;
  let bestRow = 0;

  for (let column = 0; column < columns; column++) {
    const start = column * rows;
    const costAfterGap = gapTotal + gapCost;
    const startsGap = totals[bestRow]! + gapCost < gapTotal;
    gapPredecessors[column] = startsGap ? bestRow : ABSENT;
    if (startsGap) gapTotal = totals[bestRow]! + gapCost;

    let arrivalCost = Infinity;
    let predecessor = 0;
    for (let row = 0; row < rows; row++) {
      arrivalCost += stepCost;
      if (arrivalCost >= totals[row]!) {
        arrivalCost = totals[row]!;
        predecessor = row;
      }
      totals[row] = arrivalCost;
      predecessors[start + row] = predecessor;
    }

    fillCosts(column, costs);
    let minTotal = Infinity;
    arrivalCost = Infinity;
    bestRow = 0;
    for (let row = rows - 1; row >= 0; row--) {
      arrivalCost += stepCost;
      if (arrivalCost >= totals[row]!) {
        arrivalCost = totals[row]!;
        predecessor = predecessors[start + row]!;
      }
      const endsGap = costAfterGap < arrivalCost;
      const total = (endsGap ? costAfterGap : arrivalCost) + costs[row]!;
      predecessors[start + row] = endsGap ? ABSENT : predecessor;
      totals[row] = total;
      if (total <= minTotal) {
        minTotal = total;
        bestRow = row;
      }
    }
  }

  const path = new Int32Array(columns);
  let row = totals[bestRow]! < gapTotal ? bestRow : ABSENT;
  for (let column = columns - 1; column >= 0; column--) {
    path[column] = row;
    row = row === ABSENT ? gapPredecessors[column]! : predecessors[column * rows + row]!;
  }
  return path;
}
