import { mean, median, computeRegressionSlope, computeStandardDeviation } from '../statistics/descriptive.ts';
import { computeIntraclassCorrelation } from '../statistics/icc.ts';
import { SCORE_NAMES, type Scores } from './metrics.ts';

export interface ScoredScan {
  group?: string;
  scores: Scores;
}

export type SummaryRow = Record<'group' | 'score', string> & Record<'scans' | 'mean' | 'sd' | 'median', number>;

export const ICC_NAMES = ['layer_area_icc', 'vessel_area_icc'];

function summariseGroup(group: string, scanScores: Scores[]): SummaryRow[] {
  const distributionRows = [...SCORE_NAMES, 'seconds'].map((score) => {
    const values = scanScores.flatMap((scores) => scores[score] ?? []);
    return {
      group,
      score,
      scans: values.length,
      mean: mean(values),
      sd: computeStandardDeviation(values),
      median: median(values),
    };
  });
  const iccRows = ICC_NAMES.map((score) => {
    const pairs = scanScores.map((scores) =>
      ['area_px', 'labelled_area_px'].flatMap((area) => scores[score.replace('area_icc', area)] ?? []),
    );
    const completePairs = pairs.filter((pair) => pair.length === 2);
    return {
      group,
      score,
      scans: completePairs.length,
      mean: computeIntraclassCorrelation(completePairs),
      sd: NaN,
      median: NaN,
    };
  });
  const cviPairs = scanScores.flatMap(({ cvi, labelled_cvi: labelled }): [number, number][] =>
    cvi === undefined || labelled === undefined ? [] : [[labelled, cvi]],
  );
  const slopeRow = {
    group,
    score: 'cvi_slope',
    scans: cviPairs.length,
    mean: computeRegressionSlope(cviPairs),
    sd: NaN,
    median: NaN,
  };
  return [...distributionRows, ...iccRows, slopeRow].filter((row) => Number.isFinite(row.mean));
}

/**
 * Summarises each score over all scans (group `all`), then for each group. An ICC or a slope is in `mean`, with no SD.
 */
export function summariseScores(scans: ScoredScan[]): SummaryRow[] {
  const groups = [...new Set(scans.flatMap(({ group }) => group ?? []))];
  const getGroupScores = (group?: string) =>
    scans.filter((scan) => group === undefined || scan.group === group).map(({ scores }) => scores);
  return [
    ...summariseGroup('all', getGroupScores()),
    ...groups.flatMap((group) => summariseGroup(group, getGroupScores(group))),
  ];
}
