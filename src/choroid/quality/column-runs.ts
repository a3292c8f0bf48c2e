/** A moving average over `radius` columns on each side that ignores NaN. A NaN column stays NaN. */
export function smoothColumns(values: Float64Array, radius: number): Float64Array {
  return values.map((value, x) => {
    if (Number.isNaN(value)) return NaN;
    let total = 0;
    let count = 0;
    for (let neighbour = Math.max(0, x - radius); neighbour <= Math.min(values.length - 1, x + radius); neighbour++) {
      if (Number.isNaN(values[neighbour])) continue;
      total += values[neighbour]!;
      count++;
    }
    return total / count;
  });
}

/** Yields each maximal run of columns that satisfy `predicate`, as a half-open range [start, end). */
export function* findColumnRuns(width: number, predicate: (x: number) => boolean): Generator<[number, number]> {
  for (let x = 0; x < width; x++) {
    const start = x;
    while (x < width && predicate(x)) x++;
    if (x > start) yield [start, x];
  }
}
