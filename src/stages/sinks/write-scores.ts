import { mkdir } from 'node:fs/promises';
import path from 'node:path';
import { z } from 'zod';
import { drawComparison } from '../../choroid/comparison.ts';
import { SCORE_NAMES, type ProbabilityCounts } from '../../choroid/metrics.ts';
import { summariseScores, type ScoredScan } from '../../choroid/score-summary.ts';
import { formatCsv, type Row } from '../../formats/csv.ts';
import { encodeJpeg } from '../../formats/picture.ts';
import { defineSink } from '../../graphs/stage.ts';
import { REPORT_FILE, writeReport } from '../../report/html.ts';
import {
  addCounts,
  COUNT_COLUMNS,
  toCountRows,
  buildScoreSections,
  WORST_CASES_DIRECTORY,
  selectWorstCases,
  getWorstCasePath,
} from '../../report/score-sections.ts';
import { writeFileAtomic } from '../../util/atomic-write.ts';
import { scores, type Scored } from '../ports.ts';
import { extractMatch, patternOption } from '../../datasets/subjects.ts';
import { getStatusRow, reportProgress } from '../../graphs/report-progress.ts';

const COLUMNS = ['source', 'subject', 'group', 'status', 'reason', ...SCORE_NAMES, 'seconds', 'picture'];
const SUMMARY_COLUMNS = ['group', 'score', 'scans', 'mean', 'sd', 'median'];
const REPORT_COLUMNS = [
  'source',
  'group',
  'status',
  'reason',
  'choroid_dice',
  'vessel_dice',
  'ilm_error_px',
  'bm_error_px',
  'csi_error_px',
];
const MAIN_SCORE_PATTERN = /^(choroid_dice|layer_dice|vessel_dice|(ilm|bm|csi)_error_px)$/;

export default defineSink({
  summary: "Writes each scan's scores to scores.csv, their mean, SD and median to summary.csv, and report.html.",
  options: z.strictObject({
    group: patternOption.optional().describe("A regular expression whose match in an image's path names its group."),
  }),
  inputs: { input: scores },
  writes: ['scores.csv', 'summary.csv', 'probabilities.csv', WORST_CASES_DIRECTORY, REPORT_FILE],
  recordsFailures: true,

  async run({ input }, options, context) {
    const rows: Row[] = [];
    const scored: (ScoredScan & { row: Row })[] = [];
    const counts: ProbabilityCounts = {};
    // Only the worst cases retain their pixels, which bounds memory.
    let worstCases: (Scored & { row: Row })[] = [];
    for await (const item of reportProgress(input, context)) {
      const matchedGroup = options.group === undefined ? undefined : extractMatch(item.key, options.group);
      const group = ('value' in item && item.value.group) || matchedGroup;
      rows.push({
        ...getStatusRow(item),
        group,
        ...('value' in item && { subject: item.value.subject, ...item.value.scores }),
      });
      if (!('value' in item)) continue;
      const row = rows.at(-1)!;
      scored.push({ group, scores: item.value.scores, row });
      addCounts(counts, toCountRows(item.value.counts ?? {}));
      worstCases = selectWorstCases([...worstCases, { ...item.value, row }]);
    }
    // A stopped run writes nothing, since a partial summary could be mistaken for a complete one.
    if (context.stopping.aborted) return;
    const summary = summariseScores(scored);
    const directory = await context.claimOutput();
    const writeOutputFile = (name: string, contents: string | Buffer) =>
      writeFileAtomic(path.join(directory, name), contents);
    await mkdir(path.join(directory, WORST_CASES_DIRECTORY), { recursive: true });
    for (const [rank, { comparison, row }] of worstCases.entries())
      if (comparison)
        await writeOutputFile((row.picture = getWorstCasePath(rank)), await encodeJpeg(drawComparison(comparison)));
    await writeOutputFile('scores.csv', formatCsv(COLUMNS, rows));
    await writeOutputFile('summary.csv', formatCsv(SUMMARY_COLUMNS, summary));
    await writeOutputFile('probabilities.csv', formatCsv(COUNT_COLUMNS, toCountRows(counts)));
    const scans = scored.map(({ row, ...scan }) => ({
      ...scan,
      source: String(row.source),
      picture: row.picture?.toString(),
    }));
    const reportRows = rows.map((row) => Object.fromEntries(REPORT_COLUMNS.map((column) => [column, row[column]])));
    await writeReport(directory, {
      title: 'Evaluation',
      summary: `${scored.length} scans were scored against their labels, and ${rows.length - scored.length} failed.`,
      sections: [
        {
          title: 'Main scores',
          table: { columns: SUMMARY_COLUMNS, rows: summary.filter(({ score }) => MAIN_SCORE_PATTERN.test(score)) },
        },
        ...buildScoreSections([{ scans, counts }]),
        { title: 'All scores', table: { columns: SUMMARY_COLUMNS, rows: summary } },
        { title: 'Scans', table: { columns: REPORT_COLUMNS, rows: reportRows } },
      ],
    });
    for (const row of summary.filter(({ group, score }) => group === 'all' && MAIN_SCORE_PATTERN.test(score))) {
      const text = `${row.score.padEnd(14)} mean ${row.mean.toFixed(4)}  median ${row.median.toFixed(4)}  (${row.scans} scans)`;
      context.report({ kind: 'message', text });
    }
  },
});
