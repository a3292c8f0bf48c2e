// Runs the built command in a child process, and reads its output files.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { formatCsv } from '../../src/formats/csv.ts';
import { readCsv } from '../../src/formats/read-csv.ts';
import type { Scale } from '../../src/formats/scale.ts';
import { BUNDLED_MODEL, getInstalledPath } from '../../src/util/installation.ts';

export interface CommandOptions {
  /** Path of a checkout's dist/cli.js. The default is this checkout's. */
  cli?: string;
  /** A model directory. The default is the bundled model of `cli`. */
  model?: string;
  /** Graph parameters, each as `name=value`. */
  set?: string[];
}

/** A value of one frame. NaN marks a member that the results do not have. */
export interface Measurement {
  /** From measurements.csv, so NaN if withheld. */
  given: number;
  /** Equal to `given`, or from estimates.csv if withheld. */
  estimate: number;
  sd: number;
}

type CsvRow = Record<string, string>;

/** 3 means that some inputs failed, which their result rows record. */
const COMPLETED_EXIT_CODES = [0, 3];

/** The `parseArgs` options that the accuracy benchmarks share. */
export const COMMON_OPTIONS = {
  model: { type: 'string' },
  cli: { type: 'string' },
  set: { type: 'string', multiple: true },
  output: { type: 'string' },
  count: { type: 'string' },
} as const;

/** `npm run` changes to the package root, and stores the caller's working directory in INIT_CWD. */
export const resolveUserPath = (file: string): string => path.resolve(process.env.INIT_CWD ?? '.', file);

export const resolveCommandOptions = ({ cli, model, set }: CommandOptions): CommandOptions => ({
  cli: cli && resolveUserPath(cli),
  model: model && model !== BUNDLED_MODEL ? resolveUserPath(model) : undefined,
  set,
});

export function resolveOutputDirectory(output: string | undefined, temporaryDirectory: string): string {
  if (output === undefined) return temporaryDirectory;
  const directory = resolveUserPath(output);
  mkdirSync(directory, { recursive: true });
  if (readdirSync(directory).length > 0)
    throw new Error(`--output must be an empty directory, but ${directory} is not.`);
  return directory;
}

export function parseCount(text: string | undefined, defaultCount: number): number {
  const count = Number(text ?? defaultCount);
  if (!Number.isInteger(count) || count < 1) throw new Error(`--count must be a positive integer, but is "${text}".`);
  return count;
}

/** NaN for an empty or missing cell. */
export const parseCell = (cell: string | undefined): number => (cell ? Number(cell) : NaN);

/** Inserts `_sd` before the unit: `area_mm2` gives `area_sd_mm2`, and `cvi` gives `cvi_sd`. */
export const getSdColumn = (column: string): string => column.replace(/(_um|_mm2|_px)?$/, '_sd$1');

export function runCommand(args: string[], { cli, model, set = [] }: CommandOptions): void {
  const allArgs = [
    cli ?? getInstalledPath('dist', 'cli.js'),
    ...args,
    ...(model ? ['--model', model] : []),
    ...set.flatMap((setting) => ['--set', setting]),
  ];
  const { status, signal, stderr, error } = spawnSync(process.execPath, allArgs, {
    encoding: 'utf8',
    stdio: ['ignore', 'ignore', 'pipe'],
    maxBuffer: Infinity,
  });
  if (error) throw error;
  if (status === null || !COMPLETED_EXIT_CODES.includes(status))
    throw new Error(`node ${allArgs.join(' ')} exited with ${status ?? signal}:\n${stderr}`);
}

/** The output directory of a `segment` run on files of one frame each. `source` is as in measurements.csv. */
export class SegmentResults {
  readonly directory: string;
  readonly rows: Map<string, CsvRow>;
  readonly #estimates: Map<string, CsvRow[]>;

  constructor(directory: string, rows: CsvRow[], estimates: CsvRow[]) {
    this.directory = directory;
    this.rows = new Map(rows.map((row) => [row.source!, row]));
    this.#estimates = Map.groupBy(estimates, (row) => row.source!);
  }

  static async read(directory: string): Promise<SegmentResults> {
    const estimatesFile = path.join(directory, 'estimates.csv');
    const estimates = existsSync(estimatesFile) ? await readCsv(estimatesFile) : [];
    return new SegmentResults(directory, await readCsv(path.join(directory, 'measurements.csv')), estimates);
  }

  getMeasurement(source: string, column: string): Measurement {
    const row = this.rows.get(source);
    if (!row) throw new Error(`No row for ${source} in ${path.join(this.directory, 'measurements.csv')}.`);
    const given = parseCell(row[column]);
    if (!Number.isNaN(given)) return { given, estimate: given, sd: parseCell(row[getSdColumn(column)]) };
    const estimateRow = this.#estimates.get(source)?.find(({ measurement }) => measurement === column);
    return { given, estimate: parseCell(estimateRow?.estimate), sd: parseCell(estimateRow?.sd) };
  }

  /** `name` is, for example, `labels.png`. Undefined if the run did not write that file. */
  findFrameFile(source: string, name: string): string | undefined {
    const file = path.join(this.directory, 'scans', source, `0.${name}`);
    return existsSync(file) ? file : undefined;
  }

  /** One column of a frame's table, with an element for each image column. Empty if the table is missing. */
  async readFrameColumn(source: string, table: 'boundaries' | 'profile', column: string): Promise<number[]> {
    const file = this.findFrameFile(source, `${table}.csv`);
    return file ? (await readCsv(file)).map((row) => parseCell(row[column])) : [];
  }
}

/** Segments all of `inputDirectory` in one process. `scales` is keyed by file name. */
export async function runSegment(
  inputDirectory: string,
  scales: Map<string, Scale>,
  outputDirectory: string,
  options: CommandOptions,
): Promise<SegmentResults> {
  const args = ['segment', inputDirectory, '--output', outputDirectory];
  if (scales.size > 0) {
    const manifestFile = `${outputDirectory}.manifest.csv`;
    const rows = [...scales].map(([file, { x, y }]) => ({ file, scale_x_um: x, scale_y_um: y }));
    writeFileSync(manifestFile, formatCsv(['file', 'scale_x_um', 'scale_y_um'], rows));
    args.push('--manifest', manifestFile);
  }
  runCommand(args, options);
  return SegmentResults.read(outputDirectory);
}
