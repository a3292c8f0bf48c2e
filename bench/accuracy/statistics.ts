// NaN marks a missing value. A statistic is NaN if there are too few values to define it.
import { mean } from '../../src/statistics/descriptive.ts';

/** The fraction of errors that should lie within 2 SD: the middle of the accepted range, 90% to 98%. */
export const TARGET_COVERAGE = 0.94;

/** One value from a scan, and from a variant of that scan. NaN if withheld. */
export interface ValuePair {
  original: number;
  variant: number;
}

export interface ErrorSample {
  /** Estimate minus true value. */
  error: number;
  sd: number;
}

export const omitNaN = (values: readonly number[]): number[] => values.filter((value) => !Number.isNaN(value));

export const computeFraction = <T>(items: readonly T[], predicate: (item: T) => boolean): number =>
  items.filter(predicate).length / items.length;

/** The smallest value that is greater than or equal to `fraction` of the values. */
export const computeQuantile = (values: readonly number[], fraction: number): number =>
  Float64Array.from(values).toSorted()[Math.max(0, Math.ceil(fraction * values.length) - 1)] ?? NaN;

export const isFlip = ({ original, variant }: ValuePair): boolean => Number.isNaN(original) !== Number.isNaN(variant);

/** Changes are absolute, over the pairs with both values. `flipRate` and `yield` are over all pairs. */
export function summarizePairs(pairs: readonly ValuePair[]) {
  const changes = omitNaN(pairs.map(({ original, variant }) => Math.abs(variant - original)));
  return {
    comparedCount: changes.length,
    meanChange: mean(changes),
    maxChange: computeQuantile(changes, 1),
    flipRate: computeFraction(pairs, isFlip),
    yield: computeFraction(pairs, ({ variant }) => !Number.isNaN(variant)),
  };
}

/**
 * `coverage` is the fraction of errors within 2 SD, and `sdFactor` is the factor on every SD that would make it
 * TARGET_COVERAGE. Both are over the samples that have an SD.
 */
export function summarizeErrors(samples: readonly ErrorSample[]) {
  const errors = omitNaN(samples.map(({ error }) => error));
  const ratios = omitNaN(samples.map(({ error, sd }) => (error === 0 && sd === 0 ? 0 : Math.abs(error) / (2 * sd))));
  return {
    count: errors.length,
    meanError: mean(errors),
    meanAbsoluteError: mean(errors.map(Math.abs)),
    coverage: computeFraction(ratios, (ratio) => ratio <= 1),
    sdFactor: computeQuantile(ratios, TARGET_COVERAGE),
  };
}

/** Dice over pixel indexes in [0, `pixelCount`). `getExpected` returns undefined for a pixel that has no label. */
export function computeDice(
  pixelCount: number,
  getActual: (index: number) => boolean,
  getExpected: (index: number) => boolean | undefined,
): number {
  let [intersectionCount, totalCount] = [0, 0];
  for (let index = 0; index < pixelCount; index++) {
    const expected = getExpected(index);
    if (expected === undefined) continue;
    const actual = getActual(index);
    totalCount += Number(actual) + Number(expected);
    if (actual && expected) intersectionCount++;
  }
  return (2 * intersectionCount) / totalCount;
}
