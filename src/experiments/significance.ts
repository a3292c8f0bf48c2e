import type { Row } from '../formats/csv.ts';
import { mean } from '../statistics/descriptive.ts';
import {
  computePairwiseComparisons,
  computeRepeatedMeasuresAnova,
  type RepeatedMeasuresDesign,
} from '../statistics/repeated-measures.ts';
import type { VariantResult } from './results.ts';

export const ANOVA_COLUMNS = [
  'trained_on',
  'tested_on',
  'score',
  'effect',
  'subjects',
  'df',
  'error_df',
  'f',
  'p',
  'epsilon',
  'corrected_p',
];
export const PAIRWISE_COLUMNS = [
  'trained_on',
  'tested_on',
  'score',
  'factor',
  'a',
  'b',
  'difference',
  't',
  'df',
  'p',
  'adjusted_p',
];

/**
 * Scans of one subject are not independent, so each subject contributes its mean. Subjects that lack a score in any
 * variant are excluded. Returns undefined unless the grid is complete, with a varying factor and at least two subjects.
 */
function buildDesign(grid: VariantResult[], score: string) {
  const listLevels = (factor: string) => [...new Set(grid.map(({ variant }) => variant.levels![factor]!))];
  const factors = Object.keys(grid[0]?.variant.levels ?? {})
    .map((name) => ({ name, levels: listLevels(name) }))
    .filter(({ levels }) => levels.length > 1);
  const computeSubjectMean = ({ scans }: VariantResult, subject: string) =>
    mean(scans.flatMap((scan) => (scan.subject === subject ? (scan.scores[score] ?? []) : [])));
  const subjects = [...new Set(grid[0]?.scans.map(({ subject }) => subject))];
  const design: RepeatedMeasuresDesign = {
    cells: grid.map(({ variant }) => factors.map(({ name, levels }) => levels.indexOf(variant.levels![name]!))),
    values: subjects
      .map((subject) => grid.map((result) => computeSubjectMean(result, subject)))
      .filter((row) => row.every(Number.isFinite)),
  };
  const isBalanced = grid.length === factors.reduce((count, { levels }) => count * levels.length, 1);
  return isBalanced && factors.length > 0 && design.values.length > 1 ? { factors, design } : undefined;
}

/** Computes a repeated-measures ANOVA and each factor's pairwise comparisons, for each score and pair of data sets. */
export function computeSignificanceTables(
  results: VariantResult[],
  scores: string[],
): { anova: Row[]; pairwise: Row[] } {
  const tables = { anova: [] as Row[], pairwise: [] as Row[] };
  const resultsByDataSets = Map.groupBy(results, ({ trainedOn, testedOn }) => JSON.stringify([trainedOn, testedOn]));
  for (const group of resultsByDataSets.values()) {
    const { trainedOn, testedOn } = group[0]!;
    for (const score of scores) {
      const hasScore = ({ scans }: VariantResult) => scans.some((scan) => scan.scores[score] !== undefined);
      const factorialDesign = buildDesign(
        group.filter((result) => result.variant.levels && hasScore(result)),
        score,
      );
      if (!factorialDesign) continue;
      const { factors, design } = factorialDesign;
      const keyColumns = { trained_on: trainedOn, tested_on: testedOn, score };
      for (const { factors: factorIndices, errorDf, correctedP, ...statistics } of computeRepeatedMeasuresAnova(
        design,
      )) {
        const effect = factorIndices.map((index) => factors[index]!.name).join(' x ');
        tables.anova.push({
          ...keyColumns,
          ...statistics,
          effect,
          subjects: design.values.length,
          error_df: errorDf,
          corrected_p: correctedP,
        });
      }
      factors.forEach(({ name, levels }, index) => {
        for (const { a, b, adjustedP, ...statistics } of computePairwiseComparisons(design, index)) {
          tables.pairwise.push({
            ...keyColumns,
            ...statistics,
            factor: name,
            a: levels[a],
            b: levels[b],
            adjusted_p: adjustedP,
          });
        }
      });
    }
  }
  return tables;
}
