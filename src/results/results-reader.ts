import { existsSync } from 'node:fs';
import path from 'node:path';
import { comparePaths } from '../formats/find-files.ts';
import { RUN_RECORD_FILE } from '../graphs/output-directory.ts';
import { InputError } from '../util/errors.ts';
import { CorrectionFiles } from './corrections/correction-files.ts';
import { measureWithCorrections } from './corrections/measure-with-corrections.ts';
import { LEDGER_FILE } from './layout.ts';
import { getFileStamp, statIfExists } from './ledger/fingerprint.ts';
import { hasFrameFiles, Ledger, type LedgerEntry } from './ledger/ledger.ts';
import { findFrameRecord, StoredScan } from './stored-scan.ts';

/** Reads an output directory through a snapshot of its ledger. It needs no lock, so a run may write concurrently. */
export class ResultsReader {
  readonly corrections: CorrectionFiles;
  readonly #outputDirectory: string;
  #inputDirectory: string | undefined;
  /** Sorted by source. */
  #entries = new Map<string, LedgerEntry>();
  #stamps: Record<'ledger' | 'run', string> | undefined;

  /** The snapshot is empty until `refresh` is called. */
  constructor(outputDirectory: string) {
    this.#outputDirectory = outputDirectory;
    this.corrections = new CorrectionFiles(outputDirectory);
  }

  /** Whether `segment` or `watch` has written to `directory`. */
  static hasResults(directory: string): boolean {
    return existsSync(path.join(directory, LEDGER_FILE));
  }

  get inputDirectory(): string {
    return this.#inputDirectory ?? this.#outputDirectory;
  }

  /** Lists the corrections again. Reloads the ledger if it has changed, or with `run` only if a new run has started. */
  async refresh(trigger: 'ledger' | 'run' = 'ledger'): Promise<void> {
    const readStamp = async (name: string) => getFileStamp(await statIfExists(path.join(this.#outputDirectory, name)));
    const stamps = { ledger: await readStamp(LEDGER_FILE), run: await readStamp(RUN_RECORD_FILE) };
    await this.corrections.refresh();
    if (stamps[trigger] === this.#stamps?.[trigger]) return;
    const { inputDirectory, entries } = await Ledger.readSnapshot(this.#outputDirectory);
    // Keep the rows from `updateReviewedRows` that have not reached the ledger yet.
    for (const [source, entry] of entries) {
      const previous = this.#entries.get(source);
      if (previous?.content === entry.content && previous.recipe === entry.recipe && this.#isReviewStale(entry))
        Object.assign(entry, { review: previous.review, reviewed: previous.reviewed });
    }
    this.#entries = new Map([...entries].toSorted(([a], [b]) => comparePaths(a, b)));
    this.#inputDirectory = inputDirectory;
    this.#stamps = stamps;
  }

  /** Returns the entries sorted by source. */
  listEntries(): LedgerEntry[] {
    return [...this.#entries.values()];
  }

  openScan(entry: LedgerEntry): Promise<StoredScan> {
    return StoredScan.open({ outputDirectory: this.#outputDirectory, inputDirectory: this.#inputDirectory }, entry);
  }

  /** Throws an InputError unless the ledger lists `source` with results for `frame`. */
  getEntryWithFrame(source: string, frame: number): LedgerEntry {
    const entry = this.#entries.get(source);
    if (!entry) throw new InputError(`These results have no scan named ${source}.`);
    if (findFrameRecord(entry, frame) && hasFrameFiles(entry)) return entry;
    const frameCount = entry.rows.measurements?.length ?? 0;
    throw new InputError(entry.reason ?? `No results for frame ${frame} of ${source}, which has ${frameCount} frames.`);
  }

  /** Applies the current corrections to the snapshot's entry for `scan`. It writes nothing. */
  async updateReviewedRows(scan: StoredScan): Promise<void> {
    const { entry } = scan;
    if (!this.#isReviewStale(entry)) return;
    const review = this.corrections.getRevisionStamp(entry.content);
    const reviewed = review ? (await measureWithCorrections(scan, this.corrections)).reviewed : undefined;
    Object.assign(entry, { review, reviewed });
  }

  #isReviewStale({ review, content }: LedgerEntry): boolean {
    return review !== this.corrections.getRevisionStamp(content);
  }
}
