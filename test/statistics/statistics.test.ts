import { expect, test } from 'vitest';
import { computeClassificationScores } from '../../src/statistics/classification.ts';
import { computeIntraclassCorrelation } from '../../src/statistics/icc.ts';
import { computePairwiseComparisons, computeRepeatedMeasuresAnova } from '../../src/statistics/repeated-measures.ts';
import references from '../fixtures/references.json' with { type: 'json' };

const toCloseToMatchers = (values: object) =>
  Object.fromEntries(
    Object.entries(values).map(([name, value]) => [name, typeof value === 'number' ? expect.closeTo(value, 6) : value]),
  );

test('the scores of a classification equal those of scikit-learn', () => {
  const { counts, expected } = references.classification;
  expect(computeClassificationScores(counts)).toMatchObject(toCloseToMatchers(expected));
});

test("the ICC is that of Shrout and Fleiss's (1979) worked example", () => {
  const ratings = [
    [9, 2, 5, 8],
    [6, 1, 3, 2],
    [8, 4, 6, 8],
    [7, 1, 2, 6],
    [10, 5, 6, 9],
    [6, 2, 4, 7],
  ];
  expect(computeIntraclassCorrelation(ratings)).toBeCloseTo(0.29, 2);
  expect(
    computeIntraclassCorrelation([
      [1, 1],
      [5, 5],
      [3, 3],
    ]),
  ).toBe(1);
});

test('a three-way repeated-measures ANOVA equals that of statsmodels', () => {
  const { design, effects } = references.repeatedMeasures;
  expect(computeRepeatedMeasuresAnova(design)).toEqual(effects.map(toCloseToMatchers));
});

test("pairwise comparisons equal SciPy's paired t-tests", () => {
  const { design, pairs } = references.repeatedMeasures;
  expect(computePairwiseComparisons(design, 0)).toMatchObject(
    pairs.map(({ t, p }) => toCloseToMatchers({ t, p, adjustedP: Math.min(1, 3 * p) })),
  );
});

test('a pairwise comparison has p = 0 for a constant difference, and NaN for no difference', () => {
  const cells = [[0], [1]];
  const comparePairs = (...values: number[][]) => computePairwiseComparisons({ cells, values }, 0);
  expect(comparePairs([1, 2], [3, 4])).toMatchObject([{ t: -Infinity, p: 0 }]);
  expect(comparePairs([1, 1], [3, 3])).toMatchObject([{ t: NaN, p: NaN }]);
});
