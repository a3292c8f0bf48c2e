import type { Item, RunEvent } from '../graphs/stage.ts';
import { writeFileAtomic } from '../util/atomic-write.ts';
import { CoalescingScheduler } from '../util/coalescing-scheduler.ts';
import { computeDigest } from '../util/digest.ts';
import { UsageError } from '../util/errors.ts';
import type { TableRows } from './acquisition-items.ts';
import { CorrectionSynchronizer } from './corrections/correction-synchronizer.ts';
import { groupByFile } from './group-items.ts';
import { getTableFile, LEDGER_FILE, REPORT_FILE } from './layout.ts';
import { createFileOutcome } from './ledger/file-outcome.ts';
import { containsSameScans, type InputDirectory } from './ledger/input-directory.ts';
import { InputTracker } from './ledger/input-tracker.ts';
import { Ledger } from './ledger/ledger.ts';
import { describeOtherModels } from './ledger/model-upgrade.ts';
import { ResultStore } from './result-store.ts';
import { TABLES } from './tables/result-columns.ts';
import { TablePublisher } from './tables/table-publisher.ts';

/** However large the ledger grows, a run spends about 1% of its time on the report. */
const REPORT_SCHEDULE = { initialDelayMs: 5000, minDelayMs: 5000, durationFactor: 100, finalRun: 'never' } as const;

export interface ResultsWriterOptions {
  /** Returns the contents of REPORT_FILE. */
  renderReport(ledger: Ledger): Promise<string>;
  /** A review gives none of the following. */
  input?: InputDirectory;
  identity?: Record<string, string>;
  /** The `model` of the rows that the run writes. */
  models?: readonly string[];
  report?(event: RunEvent): void;
}

/**
 * Updates an output directory: the ledger, each source's files, the tables and the report. Both a run and a review
 * write through it, and must hold the directory's lock until it is disposed.
 */
export class ResultsWriter implements Disposable {
  /** The files that it writes directly in the output directory. */
  static readonly FILES = [LEDGER_FILE, REPORT_FILE, ...Object.keys(TABLES).map(getTableFile)];

  /** A source stage asks it which files need processing. */
  readonly inputTracker: InputTracker;
  readonly #store: ResultStore;
  readonly #tables: TablePublisher;
  readonly #corrections: CorrectionSynchronizer;
  readonly #options: ResultsWriterOptions;

  private constructor(store: ResultStore, options: ResultsWriterOptions) {
    const { input, identity = {}, models, report = () => {} } = options;
    const runDigest = computeDigest(JSON.stringify(Object.entries(identity).toSorted()));
    this.inputTracker = new InputTracker(store, input?.root ?? '', runDigest, models);
    this.#store = store;
    this.#tables = new TablePublisher(store, TABLES, report);
    this.#corrections = new CorrectionSynchronizer(store);
    this.#options = options;
  }

  static async open(outputDirectory: string, options: ResultsWriterOptions): Promise<ResultsWriter> {
    const ledger = await Ledger.read(outputDirectory);
    const root = options.input?.root;
    if (root !== undefined) {
      if (ledger.inputDirectory !== root && !(await containsSameScans(ledger, root))) {
        throw new UsageError(
          `${outputDirectory} holds the results of other scans, from ${ledger.inputDirectory}. Choose another --output, or pass --overwrite to replace them.`,
        );
      }
      ledger.inputDirectory = root;
    }
    return new ResultsWriter(new ResultStore(outputDirectory, ledger), options);
  }

  /** The number of ledger entries with each status, including those of earlier runs. */
  get counts(): ResultStore['counts'] {
    return this.#store.counts;
  }

  /** Counts the failed files among this run's inputs. The ledger may also list files that an earlier run was given. */
  countFailedInputs(): number {
    const sources = this.#options.input?.sources;
    const summaries = [...this.#store.ledger.listSummaries()];
    return summaries.filter(({ source, status }) => status === 'failed' && (sources?.has(source) ?? true)).length;
  }

  /** Commits each file of `input`. Until `input` ends, it also applies corrections and updates the tables and report. */
  async writeResults(input: AsyncIterable<Item<TableRows>>): Promise<void> {
    // A watch may never end, so it also reports at its start.
    if (this.#isWatching) this.#reportOtherModels();
    const shutdown = new AbortController();
    const stopUpdates = () => shutdown.abort();
    const updating = Promise.all([
      this.#corrections.watchCorrections(shutdown.signal),
      this.#watchReport(shutdown.signal),
    ]);
    // The first failure ends the run. The tables still get their last rows if committing fails.
    const committing = Promise.race([this.#commitFiles(input), updating]).finally(stopUpdates);
    committing.catch(() => {});
    await this.#tables.run(shutdown.signal).finally(stopUpdates);
    await Promise.all([committing, updating]);
    await this.#writeReport();
    this.#reportOtherModels();
  }

  /** Brings the ledger, the reviewed files, the report and the tables up to date with the saved corrections. */
  async applyCorrections(): Promise<void> {
    await this.#corrections.synchronizeAll();
    await this.#writeReport();
    await this.#tables.publishSorted();
  }

  [Symbol.dispose](): void {
    this.#store[Symbol.dispose]();
  }

  get #isWatching(): boolean {
    const { input } = this.#options;
    return input !== undefined && !input.sources;
  }

  #reportOtherModels(): void {
    const { models = [], report } = this.#options;
    const text = models.length > 0 && describeOtherModels(this.#store.ledger, models);
    if (text) report?.({ kind: 'message', text });
  }

  async #commitFiles(input: AsyncIterable<Item<TableRows>>): Promise<void> {
    const { report } = this.#options;
    let processedCount = 0;
    await this.#corrections.synchronizeAll();
    for await (const items of groupByFile(input)) {
      const outcome = createFileOutcome(items.map(({ value }) => value));
      await this.inputTracker.recordOutcome(outcome, items[0]!.stagingDirectory);
      await this.#corrections.synchronizeSource(outcome.source);
      const done = ++processedCount + this.inputTracker.upToDateCount;
      if (!this.#isWatching) report?.({ kind: 'progress', unit: 'files', done });
    }
    await this.#corrections.synchronizeAll();
  }

  #watchReport(shutdown: AbortSignal): Promise<void> {
    // A failed update is retried silently. Only the last write of a run reports its error.
    const tryWriteReport = () =>
      this.#writeReport().then(
        () => true,
        () => false,
      );
    const scheduler = new CoalescingScheduler(tryWriteReport, REPORT_SCHEDULE);
    this.#store.addChangeListener(() => scheduler.request());
    scheduler.request();
    return scheduler.run(shutdown);
  }

  async #writeReport(): Promise<void> {
    const store = this.#store;
    const page = await this.#options.renderReport(store.ledger);
    const temporaryPath = store.resolvePath(store.createStagingPath());
    await writeFileAtomic(store.resolvePath(REPORT_FILE), page, { temporaryPath });
  }
}
