import { closeSync, existsSync, openSync, readSync, writeSync } from 'node:fs';
import { open } from 'node:fs/promises';
import path from 'node:path';
import { z } from 'zod';
import type { AcquisitionRecord } from '../../choroid/measure/record.ts';
import { RunError } from '../../util/errors.ts';
import type { Row } from '../../formats/csv.ts';
import { readLines } from '../../formats/lines.ts';
import { writeFileAtomicSync } from '../../util/atomic-write.ts';
import { LEDGER_FILE, SCANS_DIRECTORY } from '../layout.ts';

const LEDGER_FORMAT = 1;

const headerSchema = z.object({
  format: z.number(),
  /** The input directory, relative to the output directory. Each `source` is relative to it. */
  input: z.string().optional(),
});

const summarySchema = z.object({
  source: z.string(),
  /** Size, mtime and ctime. If they are unchanged, the file is not hashed again. */
  stamp: z.string(),
  /** The SHA-256 of the file, or for a multi-file export a digest of its files' hashes. Empty if it was not read. */
  content: z.string(),
  /** A digest of the model, the settings and the file's row of the manifest. */
  recipe: z.string(),
  status: z.enum(['done', 'failed', 'skipped']),
  reason: z.string().optional(),
  /** The failure was not permanent, so the next run processes the file again. */
  retry: z.boolean().optional(),
  /** The top-level output directories that have a subdirectory for `source`. */
  folders: z.array(z.string()),
  /** The columns that its rows have in addition to the tables' own. */
  extraColumns: z.array(z.string()).optional(),
  /** The revision stamp of the corrections from which `reviewed` was computed. */
  review: z.string().optional(),
});
const removalSchema = z.object({ source: z.string(), removed: z.literal(true) });
const lineSchema = z.union([summarySchema, removalSchema]);

export type EntrySummary = z.output<typeof summarySchema>;
export interface ResultRows {
  /** Keyed by table name. */
  rows: Record<string, Row[]>;
  records?: AcquisitionRecord[];
}
/** The entry of one input file. `rows` and `records` are the automatic results. */
export type LedgerEntry = EntrySummary & ResultRows & { reviewed?: ResultRows };

export const getCurrentRows = (entry: LedgerEntry): ResultRows => entry.reviewed ?? entry;

/** Whether overlays and the other files of each frame were written for the entry. */
export const hasFrameFiles = ({ folders }: EntrySummary): boolean => folders.includes(SCANS_DIRECTORY);

/** The number of current rows of measurements.csv for each value of `model`. A failed frame has no model. */
function countEntryRowsByModel(entry: Partial<LedgerEntry>): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const { model } of (entry.reviewed ?? entry).rows?.measurements ?? [])
    if (typeof model === 'string') counts[model] = (counts[model] ?? 0) + 1;
  return counts;
}

interface IndexedEntry extends EntrySummary {
  offset: number;
  length: number;
  rowCountByModel: Record<string, number>;
}

function parseLine(line: Buffer): unknown {
  try {
    return JSON.parse(line.toString());
  } catch {
    return undefined;
  }
}

const encodeLine = (value: object) => Buffer.from(`${JSON.stringify(value)}\n`);

/**
 * A JSON Lines file: a header, then entries, of which the last for each source is current. A line is valid only with its
 * line break, so a kill can lose only the last line. Only an index is kept in memory. Any process may read the file, and
 * only the holder of the output directory's lock may write it. Changes are synchronous, so no two interleave.
 */
export class Ledger {
  readonly #file: string;
  readonly #index = new Map<string, IndexedEntry>();
  #relativeInput: string | undefined;
  #endOffset = 0;
  /** The file is missing, or has superseded or damaged lines. */
  #needsCompaction = true;

  private constructor(directory: string) {
    this.#file = path.resolve(directory, LEDGER_FILE);
  }

  static async read(directory: string): Promise<Ledger> {
    const ledger = new Ledger(directory);
    if (existsSync(ledger.#file)) await ledger.#loadFile();
    return ledger;
  }

  /** Loads every entry into memory, so the result stays valid when a writer compacts the file. */
  static async readSnapshot(
    directory: string,
  ): Promise<{ inputDirectory?: string; entries: Map<string, LedgerEntry> }> {
    const ledger = new Ledger(directory);
    const entries = new Map<string, LedgerEntry>();
    await ledger.#loadFile((entry) => entries.set(entry.source, entry));
    for (const source of entries.keys()) if (!ledger.#index.has(source)) entries.delete(source);
    return { inputDirectory: ledger.inputDirectory, entries };
  }

  /** The absolute path that each `source` is relative to. */
  get inputDirectory(): string | undefined {
    return this.#relativeInput === undefined ? undefined : path.resolve(path.dirname(this.#file), this.#relativeInput);
  }

  set inputDirectory(directory: string) {
    const relativePath = path.relative(path.dirname(this.#file), directory).split(path.sep).join('/');
    this.#needsCompaction ||= relativePath !== this.#relativeInput;
    this.#relativeInput = relativePath;
  }

  getSummary(source: string): EntrySummary | undefined {
    return this.#index.get(source);
  }

  listSummaries(): Iterable<EntrySummary> {
    return this.#index.values();
  }

  getEntry(source: string): LedgerEntry | undefined {
    return this.#index.has(source) ? JSON.parse(this.#readLine(source).toString()) : undefined;
  }

  /** The number of rows of measurements.csv for each value of `model`. It reads only the index. */
  countRowsByModel(): Map<string, number> {
    const counts = new Map<string, number>();
    for (const { rowCountByModel } of this.#index.values())
      for (const [model, count] of Object.entries(rowCountByModel)) counts.set(model, (counts.get(model) ?? 0) + count);
    return counts;
  }

  put(entry: LedgerEntry): void {
    this.#appendLine(entry, summarySchema.parse(entry));
  }

  remove(source: string): void {
    const removal = { source, removed: true } as const;
    if (this.#index.has(source)) this.#appendLine(removal, removal);
  }

  async flush(): Promise<void> {
    const handle = await open(this.#file, 'r+');
    await handle.sync().finally(() => handle.close());
  }

  /** Rewrites the file atomically if it is missing, or has superseded or damaged lines. */
  compactFile(temporaryPath: string): void {
    if (!this.#needsCompaction) return;
    const header = encodeLine({ format: LEDGER_FORMAT, input: this.#relativeInput });
    const lines = this.#index.keys().map((source) => this.#readLine(source));
    writeFileAtomicSync(this.#file, Iterator.concat([header], lines), { temporaryPath });
    this.#endOffset = header.length;
    for (const location of this.#index.values()) {
      location.offset = this.#endOffset;
      this.#endOffset += location.length;
    }
    this.#needsCompaction = false;
  }

  async #loadFile(onLine?: (entry: LedgerEntry) => void): Promise<void> {
    for await (const line of readLines(this.#file)) {
      if (this.#endOffset === 0) {
        this.#readHeader(line);
        continue;
      }
      const value = line.at(-1) === 0x0a ? parseLine(line) : undefined;
      const parsed = lineSchema.safeParse(value).data;
      this.#indexLine(parsed, value, line.length);
      if (parsed) onLine?.(value as LedgerEntry);
    }
  }

  #readHeader(line: Buffer): void {
    const header = headerSchema.safeParse(parseLine(line)).data;
    if (header?.format !== LEDGER_FORMAT) {
      const problem = header
        ? `has format ${header.format}, and this release reads format ${LEDGER_FORMAT}`
        : 'is damaged';
      throw new RunError(`${this.#file} ${problem}. Choose another --output, or pass --overwrite to start again.`);
    }
    [this.#relativeInput, this.#endOffset, this.#needsCompaction] = [header.input, line.length, false];
  }

  /** A line that could not be parsed is ignored, so its file is processed again. */
  #indexLine(line: z.output<typeof lineSchema> | undefined, value: unknown, length: number): void {
    this.#needsCompaction ||= !line || this.#index.has(line.source);
    if (line && 'removed' in line) this.#index.delete(line.source);
    else if (line) {
      const rowCountByModel = countEntryRowsByModel(value as LedgerEntry);
      this.#index.set(line.source, { ...line, offset: this.#endOffset, length, rowCountByModel });
    }
    this.#endOffset += length;
  }

  #appendLine(value: object, summary: z.output<typeof lineSchema>): void {
    const line = encodeLine(value);
    // Writing at the known end offset overwrites any partial line from a failed write.
    this.#withFile('r+', (descriptor) => {
      for (let written = 0; written < line.length;)
        written += writeSync(descriptor, line, written, line.length - written, this.#endOffset + written);
    });
    this.#indexLine(summary, value, line.length);
  }

  #readLine(source: string): Buffer {
    const { offset, length } = this.#index.get(source)!;
    const line = Buffer.alloc(length);
    this.#withFile('r', (descriptor) => readSync(descriptor, line, 0, length, offset));
    return line;
  }

  /** Opens the file for each access, since a descriptor would become stale if a network share disconnects. */
  #withFile(flags: string, useDescriptor: (descriptor: number) => void): void {
    const descriptor = openSync(this.#file, flags);
    try {
      useDescriptor(descriptor);
    } finally {
      closeSync(descriptor);
    }
  }
}
