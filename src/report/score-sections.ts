import { createEmptyCounts, type ProbabilityCounts, type Scores } from '../choroid/metrics.ts';
import type { Row } from '../formats/csv.ts';
import { computeCurvePoints } from '../statistics/classification.ts';
import type { Chart, Section } from './contents.ts';

export const WORST_CASES_DIRECTORY = 'worst';
export const MAX_WORST_CASES = 6;

/** One model's results on one data set. `picture` is relative to the output directory. */
export interface ScoreSeries {
  name?: string;
  scans: { source: string; scores: Scores; picture?: string }[];
  counts: ProbabilityCounts;
}

const RANKING_SCORES = ['choroid_dice', 'vessel_dice', 'retina_dice'];
const findRankingScoreName = (scores: Scores) => RANKING_SCORES.find((name) => scores[name] !== undefined);
const getRankingScore = (scores: Scores) => scores[findRankingScoreName(scores) ?? ''] ?? Infinity;

export const selectWorstCases = <Scan extends { scores: Scores }>(scans: Scan[]): Scan[] =>
  scans
    .filter(({ scores }) => findRankingScoreName(scores))
    .toSorted((a, b) => getRankingScore(a.scores) - getRankingScore(b.scores))
    .slice(0, MAX_WORST_CASES);

export const getWorstCasePath = (rank: number): string => `${WORST_CASES_DIRECTORY}/${rank + 1}.jpg`;

export const COUNT_COLUMNS = ['map', 'probability_255', 'positives', 'negatives'];

/** One row for each map and probability level (0 to 255), with its counts of positive and negative pixels. */
export const toCountRows = (counts: ProbabilityCounts): Row[] =>
  Object.entries(counts).flatMap(([map, { positives, negatives }]) =>
    positives.map((count, level) => ({ map, probability_255: level, positives: count, negatives: negatives[level] })),
  );

export function addCounts(total: ProbabilityCounts, rows: Row[]): void {
  for (const row of rows) {
    const counts = (total[row.map!] ??= createEmptyCounts());
    for (const column of ['positives', 'negatives'] as const)
      counts[column][Number(row.probability_255)]! += Number(row[column]);
  }
}

function buildCurveCharts(allSeries: ScoreSeries[]): Chart[] {
  return Object.entries({ layer: 'Choroid', vessel: 'Vessels' }).flatMap(([map, title]): Chart[] => {
    const curves = allSeries.flatMap(({ name: series, counts }) =>
      (counts[map] ? computeCurvePoints(counts[map]) : []).map((point) => ({ ...point, series })),
    );
    const rocPoints = curves.map(({ falsePositiveRate: x, recall: y, series }) => ({ x, y, series }));
    const precisionRecallPoints = curves.map(({ recall: x, precision: y, series }) => ({ x, y, series }));
    const chartDefaults = { kind: 'lines', hasUnitAxes: true } as const;
    return [
      { ...chartDefaults, title: `${title}: ROC`, x: 'False positive rate', y: 'Recall', points: rocPoints },
      {
        ...chartDefaults,
        kind: 'steps',
        title: `${title}: precision and recall`,
        x: 'Recall',
        y: 'Precision',
        points: precisionRecallPoints,
      },
    ];
  });
}

const AGREEMENT_PLOTS = [
  ['Choroidal area, pixels', 'layer_area_px', 'layer_labelled_area_px'],
  ['Vessel area, pixels', 'vessel_area_px', 'vessel_labelled_area_px'],
  ['Vascularity index', 'cvi', 'labelled_cvi'],
] as const;

const buildAgreementCharts = ({ name, scans }: ScoreSeries): Chart[] =>
  AGREEMENT_PLOTS.map(([title, predictedColumn, labelledColumn]) => ({
    kind: 'agreement',
    title: name ? `${name}: ${title}` : title,
    x: 'Mean of result and labels',
    y: 'Result − labels',
    points: scans.flatMap(({ source, scores }) => {
      const [a, b] = [scores[predictedColumn], scores[labelledColumn]];
      return a === undefined || b === undefined ? [] : [{ x: (a + b) / 2, y: a - b, name: source }];
    }),
  }));

export function buildScoreSections(allSeries: ScoreSeries[]): Section[] {
  const pictures = allSeries.flatMap(({ name, scans }) =>
    selectWorstCases(scans).flatMap(({ source, scores, picture: file }) => {
      const caption = [name, source, `${findRankingScoreName(scores)} ${getRankingScore(scores).toFixed(3)}`]
        .filter(Boolean)
        .join(' · ');
      return file ? [{ file, caption }] : [];
    }),
  );
  return [
    {
      title: 'ROC and precision–recall curves',
      note: 'Over the labelled pixels of all scans together.',
      charts: buildCurveCharts(allSeries),
    },
    {
      title: 'Bland–Altman plots',
      note: 'A point for each scan, with the mean difference ± 1.96 SD.',
      charts: allSeries.flatMap(buildAgreementCharts),
    },
    { title: 'Worst cases', note: 'The result’s lines are in colour, and the labels’ are dashed in white.', pictures },
  ];
}
