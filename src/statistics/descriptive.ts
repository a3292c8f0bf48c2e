// A statistic is NaN if there are too few values to define it.

export const mean = (values: readonly number[]): number =>
  values.reduce((sum, value) => sum + value, 0) / values.length;

/** Sample standard deviation: divides by n - 1. */
export function computeStandardDeviation(values: readonly number[]): number {
  const sampleMean = mean(values);
  return Math.sqrt((mean(values.map((value) => (value - sampleMean) ** 2)) * values.length) / (values.length - 1));
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

export const sumOfSquares = (values: readonly number[]): number => sum(values.map((value) => value ** 2));

/** Slope of the least-squares line through the points (x, y). */
export function computeRegressionSlope(points: [number, number][]): number {
  const [meanX, meanY] = [mean(points.map(([x]) => x)), mean(points.map(([, y]) => y))];
  return sum(points.map(([x, y]) => (x - meanX) * (y - meanY))) / sum(points.map(([x]) => (x - meanX) ** 2));
}
