import type { Row } from '../formats/csv.ts';
import type { Chart, Report } from '../report/contents.ts';
import { buildScoreSections } from '../report/score-sections.ts';
import type { VariantResult } from './results.ts';
import type { Experiment } from './schema.ts';
import { buildTables } from './tables.ts';

const formatSeriesName = (...parts: unknown[]) => parts.filter(Boolean).join(' / ');

/**
 * Plots scores against time and parameter count: the boundary errors, or else the Dice scores, or else the first score.
 */
function buildCostCharts(rows: Row[], scores: string[]): Chart[] {
  const errorScores = scores.filter((score) => /^[a-z]+_error_px$/.test(score));
  const diceScores = scores.filter((score) => score.endsWith('_dice'));
  return ([errorScores, diceScores].find(({ length }) => length > 0) ?? scores.slice(0, 1)).flatMap((score) =>
    Object.entries({ seconds_per_scan: 'speed', parameters: 'size' }).map(([costColumn, title]): Chart => ({
      kind: 'points',
      title: `${score} against ${title}`,
      x: costColumn.replaceAll('_', ' '),
      y: score,
      logX: true,
      points: rows
        .map((row) => ({
          x: Number(row[costColumn]),
          y: Number(row[score]),
          series: formatSeriesName(row.variant, row.trained_on, row.tested_on),
        }))
        .filter(({ x, y }) => x > 0 && Number.isFinite(y)),
    })),
  );
}

export function buildExperimentReport(experiment: Experiment, results: VariantResult[]): Report {
  const { sections } = buildTables(experiment, results);
  return {
    title: 'Experiment',
    summary: experiment.description ?? '',
    sections: [
      ...sections.map(({ title, ...table }) => ({ title, table })),
      { title: 'Error against speed and size', charts: buildCostCharts(sections[0]!.rows, experiment.scores) },
      ...buildScoreSections(
        results.map((result) => ({
          ...result,
          name: formatSeriesName(result.variant.name, result.trainedOn, result.testedOn),
        })),
      ),
    ],
  };
}
