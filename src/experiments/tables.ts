import { markdownTable } from 'markdown-table';
import { summariseScores } from '../choroid/score-summary.ts';
import { formatCsv, type Cell, type Row } from '../formats/csv.ts';
import type { VariantResult } from './results.ts';
import { ANOVA_COLUMNS, PAIRWISE_COLUMNS, computeSignificanceTables } from './significance.ts';
import type { Experiment } from './schema.ts';

export const TABLE_FILES = ['comparison.csv', 'comparison.md', 'anova.csv', 'pairwise.csv'] as const;

const DESCRIPTION_COLUMNS = ['variant', 'trained_on', 'tested_on', 'group', 'scans', 'parameters', 'seconds_per_scan'];

function buildComparisonRows(
  { variant, trainedOn, testedOn, parameterCount: parameters, scans }: VariantResult,
  scores: string[],
): Row[] {
  const summary = summariseScores(scans);
  return [...new Set(summary.map(({ group }) => group))].map((group) => {
    const findSummary = (name: string) => summary.find((row) => row.group === group && row.score === name);
    const scoreEntries = scores.flatMap((score) => [
      [score, findSummary(score)?.mean],
      [`${score}_sd`, findSummary(score)?.sd],
    ]);
    // The median is unaffected by the first scan, whose time includes compilation.
    const timingColumns = { scans: findSummary('seconds')?.scans, seconds_per_scan: findSummary('seconds')?.median };
    return {
      variant: variant.name,
      trained_on: trainedOn,
      tested_on: testedOn,
      group,
      parameters,
      ...timingColumns,
      ...Object.fromEntries(scoreEntries),
    };
  });
}

function formatMarkdownCell(cell: Cell): string {
  if (typeof cell === 'string') return cell.replace(/[\\|<>[\]*`&]/g, '\\$&').replace(/\s/g, ' ');
  if (cell === undefined || !Number.isFinite(cell)) return '';
  return Number.isInteger(cell) ? cell.toLocaleString('en') : cell.toPrecision(3);
}

/** Omits empty columns. A column that has a matching `_sd` column is shown as mean ± SD. */
function formatMarkdownSection(title: string, columns: string[], rows: Row[]): string {
  const nonEmptyColumns = columns.filter((column) => rows.some((row) => formatMarkdownCell(row[column])));
  const formatMeanAndSd = (row: Row, column: string) =>
    [row[column], row[`${column}_sd`]].map(formatMarkdownCell).filter(Boolean).join(' ± ');
  return rows.length > 0
    ? `## ${title}\n\n${markdownTable([nonEmptyColumns, ...rows.map((row) => nonEmptyColumns.map((column) => formatMeanAndSd(row, column)))])}\n`
    : '';
}

export function buildTables({ scores, anova: anovaScores }: Experiment, results: VariantResult[]) {
  const rows = results.flatMap((result) => buildComparisonRows(result, scores));
  const { anova, pairwise } = computeSignificanceTables(results, anovaScores);
  const overallRows = rows.filter(({ group }) => group === 'all').map((row): Row => ({ ...row, group: undefined }));
  const groupRows = rows.filter(({ group }) => group !== 'all');
  const sections = [
    { title: 'Comparison (mean ± SD over scans)', columns: [...DESCRIPTION_COLUMNS, ...scores], rows: overallRows },
    { title: 'By group', columns: [...DESCRIPTION_COLUMNS.slice(0, 5), ...scores], rows: groupRows },
    { title: 'Repeated-measures ANOVA', columns: ANOVA_COLUMNS, rows: anova },
    { title: 'Pairwise comparisons', columns: PAIRWISE_COLUMNS, rows: pairwise },
  ];
  return { rows, anova, pairwise, sections };
}

/** Returns the contents of each file in TABLE_FILES. */
export function formatTables(
  experiment: Experiment,
  results: VariantResult[],
): Record<(typeof TABLE_FILES)[number], string> {
  const { rows, anova, pairwise, sections } = buildTables(experiment, results);
  const scores = experiment.scores.flatMap((score) => [score, `${score}_sd`]);
  const markdown = sections.map((section) => formatMarkdownSection(section.title, section.columns, section.rows));
  return {
    'comparison.csv': formatCsv([...DESCRIPTION_COLUMNS, ...scores], rows),
    'comparison.md': markdown.filter(Boolean).join('\n'),
    'anova.csv': formatCsv(ANOVA_COLUMNS, anova),
    'pairwise.csv': formatCsv(PAIRWISE_COLUMNS, pairwise),
  };
}
