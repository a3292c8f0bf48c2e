import { ibeta } from 'jstat';
import { mean, computeStandardDeviation, sum, sumOfSquares } from './descriptive.ts';

/** Every subject measured once in every combination of the factors' levels. */
export interface RepeatedMeasuresDesign {
  /** For each combination, the index of its level of each factor. */
  cells: number[][];
  /** For each subject, a value for each combination. */
  values: number[][];
}

/** P(F > f) for an F distribution with (`df`, `errorDf`) degrees of freedom. NaN if any argument is NaN. */
function computeFUpperTail(f: number, df: number, errorDf: number): number {
  // `ibeta` returns false outside [0, 1], which requires a negative `f`.
  const probability = ibeta(errorDf / (errorDf + df * f), errorDf / 2, df / 2);
  return probability === false ? NaN : probability;
}

const countLevels = ({ cells }: RepeatedMeasuresDesign, factor: number) =>
  new Set(cells.map((cell) => cell[factor])).size;

const listSubsets = (items: number[]): number[][] =>
  items.reduce<number[][]>((all, item) => [...all, ...all.map((subset) => [...subset, item])], [[]]);

/** Replaces each value by the mean over the levels of one factor. */
function averageOverFactor({ cells }: RepeatedMeasuresDesign, factor: number, row: number[]): number[] {
  return cells.map((cell) =>
    mean(
      row.filter((_, otherCell) =>
        cells[otherCell]!.every((level, factorIndex) => factorIndex === factor || level === cell[factorIndex]),
      ),
    ),
  );
}

function testEffect(design: RepeatedMeasuresDesign, factors: number[]) {
  // Centring over the effect's factors and averaging over the others gives each subject's estimate of the effect.
  const subjectEffects = design.values.map((values) =>
    design.cells[0]!.reduce((row, _, factor) => {
      const means = averageOverFactor(design, factor, row);
      return factors.includes(factor) ? row.map((value, cell) => value - means[cell]!) : means;
    }, values),
  );
  const effect = design.cells.map((_, cell) => mean(subjectEffects.map((row) => row[cell]!)));
  const errors = subjectEffects.map((row) => row.map((value, cell) => value - effect[cell]!));
  const df = factors.reduce((product, factor) => product * (countLevels(design, factor) - 1), 1);
  const errorDf = df * (subjectEffects.length - 1);
  const errorSumOfSquares = sumOfSquares(errors.flat());
  const f = (subjectEffects.length * sumOfSquares(effect)) / df / (errorSumOfSquares / errorDf);

  const covariances = effect.flatMap((_, a) => effect.map((__, b) => sum(errors.map((row) => row[a]! * row[b]!))));
  const epsilon = errorSumOfSquares ** 2 / (df * sumOfSquares(covariances));
  return {
    factors,
    df,
    errorDf,
    f,
    p: computeFUpperTail(f, df, errorDf),
    epsilon,
    correctedP: computeFUpperTail(f, epsilon * df, epsilon * errorDf),
  };
}

/** Every main effect and interaction, also with the Greenhouse-Geisser correction for lack of sphericity. */
export function computeRepeatedMeasuresAnova(design: RepeatedMeasuresDesign) {
  const effects = listSubsets([...design.cells[0]!.keys()]).slice(1);
  return effects.toSorted((a, b) => a.length - b.length).map((factors) => testEffect(design, factors));
}

/** Paired t-tests between the levels of one factor, averaged over the others. `adjustedP` is Bonferroni's. */
export function computePairwiseComparisons(design: RepeatedMeasuresDesign, factor: number) {
  const levels = [...new Set(design.cells.map((cell) => cell[factor]!))];
  const pairs = levels.flatMap((a, index) => levels.slice(index + 1).map((b) => [a, b] as const));
  return pairs.map(([a, b]) => {
    const averageAtLevel = (row: number[], level: number) =>
      mean(row.filter((_, cell) => design.cells[cell]![factor] === level));
    const differences = design.values.map((row) => averageAtLevel(row, a) - averageAtLevel(row, b));
    const [difference, df] = [mean(differences), differences.length - 1];
    const t = difference / (computeStandardDeviation(differences) / Math.sqrt(differences.length));
    const p = computeFUpperTail(t * t, 1, df);
    return { a, b, difference, t, df, p, adjustedP: Math.min(1, p * pairs.length) };
  });
}
