import { createMutex } from '../../util/mutex.ts';
import { sleepUnlessAborted } from '../../util/sleep.ts';
import { statIfExists } from '../ledger/fingerprint.ts';
import type { ResultStore } from '../result-store.ts';
import { CorrectionFiles } from './correction-files.ts';

const POLL_INTERVAL_MS = 1000;
/** Some file systems store mtime with a resolution of 2 s, so a second change within that time may not alter it. */
const POLLS_AFTER_CHANGE = 3;

/** Keeps the ledger's reviewed rows, and the reviewed files, consistent with the saved corrections. */
export class CorrectionSynchronizer {
  readonly #store: ResultStore;
  readonly #corrections: CorrectionFiles;
  readonly #runExclusive = createMutex();

  constructor(store: ResultStore) {
    this.#store = store;
    this.#corrections = new CorrectionFiles(store.directory);
  }

  /** For a source that was just committed. It does no I/O if the source has no correction. */
  async synchronizeSource(source: string): Promise<void> {
    if (this.#isStale(source)) await this.#runExclusive(() => this.#amendSource(source));
  }

  synchronizeAll(): Promise<void> {
    return this.#runExclusive(async () => {
      await this.#corrections.refresh();
      const sources = Array.from(this.#store.ledger.listSummaries(), ({ source }) => source);
      for (const source of sources) if (this.#isStale(source)) await this.#amendSource(source);
    });
  }

  /** Applies the corrections that a concurrent review saves, until `shutdown` is aborted. */
  async watchCorrections(shutdown: AbortSignal): Promise<void> {
    let lastMtimeMs: number | undefined;
    let remainingPolls = 0;
    while (true) {
      await sleepUnlessAborted(POLL_INTERVAL_MS, shutdown);
      if (shutdown.aborted) return;
      const mtimeMs = (await statIfExists(this.#corrections.directory))?.mtimeMs;
      if (mtimeMs !== lastMtimeMs) [lastMtimeMs, remainingPolls] = [mtimeMs, POLLS_AFTER_CHANGE];
      if (remainingPolls-- > 0) await this.synchronizeAll();
    }
  }

  #isStale(source: string): boolean {
    const summary = this.#store.ledger.getSummary(source);
    if (!summary || summary.status === 'skipped') return false;
    return summary.review !== this.#corrections.getRevisionStamp(summary.content);
  }

  async #amendSource(source: string): Promise<void> {
    const { ledger, directory } = this.#store;
    const entry = ledger.getEntry(source);
    if (!entry) return;
    if (!this.#corrections.getRevisionStamp(entry.content)) return this.#store.applyAmendment(source, { files: [] });
    // Imported on demand, so that the main thread of a run without corrections loads no image code.
    const { createAmendment } = await import('./create-amendment.ts');
    const directories = { outputDirectory: directory, inputDirectory: ledger.inputDirectory };
    const amendment = await createAmendment(directories, entry, this.#corrections);
    // `watch` may have replaced the entry in the meantime.
    const current = ledger.getSummary(source);
    if (current?.content === entry.content && current.recipe === entry.recipe)
      this.#store.applyAmendment(source, amendment);
  }
}
