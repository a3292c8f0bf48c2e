import { existsSync } from 'node:fs';
import path from 'node:path';
import { computeDigests } from '../util/digest.ts';
import { getErrorMessage, RunError, UsageError } from '../util/errors.ts';
import { reserveOutput } from '../graphs/output-directory.ts';
import type { RunSettings, RunSummary } from '../graphs/run.ts';
import { REPORT_FILE, writeReport } from '../report/html.ts';
import { writeFileAtomic } from '../util/atomic-write.ts';
import {
  getCellRuns,
  CELLS_DIRECTORY,
  formatCellTitle,
  planCells,
  type Cell,
  type ExperimentRequest,
} from './cells.ts';
import type { DataSet } from './design.ts';
import { buildExperimentReport } from './report.ts';
import { readVariantResults } from './results.ts';
import { runCell } from './run-cell.ts';
import { formatTables, TABLE_FILES } from './tables.ts';

export type CellRunner = (cells: Cell[], settings: RunSettings) => Promise<RunSummary>;

/** The keys and their order determine the digests stored in pipeline-run.json. */
const serializeDataSet = ({ paths, label }: DataSet) => ({ folders: paths, label });

async function runCellsSequentially(cells: Cell[], settings: RunSettings): Promise<RunSummary> {
  let failures = 0;
  for (const [index, cell] of cells.entries()) {
    const title = formatCellTitle(cell);
    settings.report?.({ kind: 'message', text: `Cell ${index + 1} of ${cells.length}: ${title}` });
    const summary = await runCell(getCellRuns(cell), settings).catch((error) => {
      throw error instanceof RunError
        ? Object.assign(error, { message: `${title}: ${getErrorMessage(error)}` })
        : error;
    });
    failures += summary.failures;
    if (summary.stopped) return { failures, stopped: true };
  }
  return { failures, stopped: false };
}

/** Trains and scores every cell, then writes the tables. A repeated run skips finished cells and resumes the others. */
export async function runExperiment(
  document: unknown,
  request: Omit<ExperimentRequest, 'output'>,
  settings: RunSettings,
  runCells: CellRunner = runCellsSequentially,
): Promise<RunSummary> {
  const { seed = 0, overwrite = false, report = () => {} } = settings;
  if (!settings.output) throw new UsageError('An experiment writes files. Give a directory with --output.');
  const outputDirectory = path.resolve(settings.output);
  const { experiment, cells, design } = await planCells(document, { ...request, output: outputDirectory });

  // Variants are not in the identity, since each cell has its own, so they can be added to a finished experiment.
  const { trainingSets, testSets, folds } = design;
  const identity = computeDigests({
    trainingSets: trainingSets.map(serializeDataSet),
    testSets: testSets.map(serializeDataSet),
    folds: folds ?? 0,
    seed,
  });
  const inputs = [...trainingSets, ...testSets].flatMap(({ paths }) => paths);
  using reservation = await reserveOutput({
    directory: outputDirectory,
    identity,
    inputs,
    overwrite,
    files: [CELLS_DIRECTORY, REPORT_FILE, ...TABLE_FILES],
  });
  const missingInputs = inputs.filter((input) => !existsSync(input));
  if (missingInputs.length > 0) throw new UsageError(`No such file or directory: ${missingInputs.join(', ')}`);
  await reservation.claim();
  const summary = await runCells(cells, settings);
  if (summary.stopped) return summary;
  const results = await readVariantResults(cells, outputDirectory);
  await writeReport(outputDirectory, buildExperimentReport(experiment, results));
  const tables = formatTables(experiment, results);
  for (const [name, text] of Object.entries(tables)) await writeFileAtomic(path.join(outputDirectory, name), text);
  report({ kind: 'message', text: `The tables are in ${path.join(settings.output, 'comparison.md')}.` });
  return summary;
}
