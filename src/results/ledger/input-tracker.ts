import { existsSync } from 'node:fs';
import path from 'node:path';
import { computeDigest } from '../../util/digest.ts';
import { CorrectionFiles } from '../corrections/correction-files.ts';
import type { ResultStore } from '../result-store.ts';
import { createRetryOutcome, type FileOutcome } from './file-outcome.ts';
import { combineFingerprints, computeContentHash, readStamps } from './fingerprint.ts';
import { getCurrentRows, type EntrySummary } from './ledger.ts';
import { storeReviewOrigins } from './review-origins.ts';

/** An input file that a source stage found. */
export interface InputCandidate {
  source: string;
  /** The file's path, followed by the paths of its parts, such as the pictures of an XML export. */
  files: string[];
  /** The combined stamp of `files`, taken before any of them was read. */
  stamp: string;
  /** Any other JSON value that affects its rows. It enters the ledger's `recipe`. */
  metadata: unknown;
  /** The file is only listed as skipped, so its contents are not hashed. */
  isSkipped: boolean;
}

/** The state of a file after processing. An `unreadable` file may be a copy that is still in progress. */
export type ReadStatus = 'intact' | 'changed' | 'unreadable';

/** Returns whether to commit the outcome. If it returns false, the source stage is responsible for a retry. */
export type CommitPredicate = (status: ReadStatus) => boolean;

interface PendingFile extends InputCandidate {
  content: string;
  recipe: string;
  shouldCommit: CommitPredicate;
}

const CHANGED_REASON = 'The file changed while it was being read. Run again when it is complete.';

/** Decides which input files need processing. Commits results only if size, mtime and ctime are unchanged. */
export class InputTracker {
  readonly store: ResultStore;
  /** The number of admitted files that needed no processing. */
  upToDateCount = 0;
  readonly #inputDirectory: string;
  readonly #runDigest: string;
  readonly #models: readonly string[];
  readonly #pendingFiles = new Map<string, PendingFile>();
  /** Sources that are no longer in the input directory, by content hash. Used to detect renames. */
  readonly #missingSources = new Map<string, Set<string>>();

  /** `runDigest` is a digest of the model and the settings. `models` has the `model` of the rows that the run writes. */
  constructor(store: ResultStore, inputDirectory: string, runDigest: string, models: readonly string[] = []) {
    this.#models = models;
    this.store = store;
    this.#inputDirectory = inputDirectory;
    this.#runDigest = runDigest;
  }

  /** Lists the sources that have a ledger entry. */
  listSources(): string[] {
    return Array.from(this.store.ledger.listSummaries(), ({ source }) => source);
  }

  /** A fast check that reads no file contents, for a file without a row in a manifest. */
  isUpToDate(source: string, stamp: string): boolean {
    const summary = this.store.ledger.getSummary(source);
    if (summary?.stamp !== stamp || !this.#isComplete(summary)) return false;
    return summary.status === 'skipped' || summary.recipe === this.#computeRecipe(undefined);
  }

  markMissing(source: string): void {
    const content = this.store.ledger.getSummary(source)?.content;
    if (content) this.#missingSources.getOrInsertComputed(content, () => new Set()).add(source);
  }

  /** Removes the entry of a deleted file that has no measurement. */
  removeIfMissingAndFailed(source: string): void {
    const { ledger } = this.store;
    if (ledger.getSummary(source)?.status === 'done' || this.#exists(source)) return;
    const rows = Object.values(getCurrentRows(ledger.getEntry(source)!).rows).flat();
    if (rows.every(({ status = 'failed' }) => status === 'failed')) this.store.removeSource(source);
  }

  /** Returns the staging directory for the file's results, or undefined if the ledger already has them. */
  async admitFile(candidate: InputCandidate, shouldCommit: CommitPredicate = () => true): Promise<string | undefined> {
    const stagingDirectory = await this.#admitFile(candidate, shouldCommit);
    if (!stagingDirectory) this.upToDateCount++;
    return stagingDirectory;
  }

  async #admitFile(candidate: InputCandidate, shouldCommit: CommitPredicate): Promise<string | undefined> {
    const { source, files, stamp, metadata, isSkipped } = candidate;
    const recipe = this.#computeRecipe(metadata);
    const isReusable = (summary?: EntrySummary): summary is EntrySummary =>
      summary?.recipe === recipe && this.#isComplete(summary);
    const existing = this.store.ledger.getSummary(source);
    if (existing?.stamp === stamp && isReusable(existing)) return undefined;

    const content = isSkipped ? '' : await computeContentHash(files);
    if (isReusable(existing) && existing.content === content && (content || isSkipped)) {
      this.store.updateStamp(source, stamp);
      return undefined;
    }
    const previousSource = this.#takeMissingSource(content);
    if (previousSource && isReusable(this.store.ledger.getSummary(previousSource))) {
      this.store.renameSource(previousSource, source, stamp);
      return undefined;
    }
    if (previousSource) {
      await this.#preserveReviewOrigins(previousSource);
      this.store.removeSource(previousSource);
    }
    this.#pendingFiles.set(source, { ...candidate, content, recipe, shouldCommit });
    return this.store.createStagingPath();
  }

  async recordOutcome(outcome: FileOutcome, stagingDirectory?: string): Promise<void> {
    const { source, retry } = outcome;
    await this.#preserveReviewOrigins(source);
    const pending = this.#pendingFiles.get(source);
    if (!pending) {
      this.store.commitEntry({ ...outcome, stamp: '', content: '', recipe: this.#runDigest }, stagingDirectory);
      return;
    }
    const { files, stamp, content, recipe, shouldCommit } = pending;
    const stamps = await readStamps(files);
    this.#pendingFiles.delete(source);
    // A file that was read completely and then deleted keeps its results.
    const isDeleted = stamps[0] === '';
    const isChanged = !isDeleted && combineFingerprints(stamps) !== stamp;
    const isCommitted = shouldCommit(isChanged || (retry && isDeleted) ? 'changed' : retry ? 'unreadable' : 'intact');
    if (isChanged || !isCommitted) this.store.discardStaged(stagingDirectory);
    if (!isCommitted) return;
    const finalOutcome = isChanged ? createRetryOutcome(source, CHANGED_REASON) : outcome;
    this.store.commitEntry({ ...finalOutcome, stamp, content, recipe }, stagingDirectory);
  }

  #computeRecipe(metadata: unknown): string {
    return computeDigest(this.#runDigest, JSON.stringify([metadata]));
  }

  /** Call it before an entry is replaced. It covers reviews of another model's results that were saved since the upgrade. */
  async #preserveReviewOrigins(source: string): Promise<void> {
    const { ledger, directory } = this.store;
    const entry = ledger.getSummary(source)?.review ? ledger.getEntry(source) : undefined;
    if (!entry?.records?.some(({ method: { model } }) => model && !this.#models.includes(model))) return;
    const corrections = new CorrectionFiles(directory);
    await corrections.refresh();
    await storeReviewOrigins(corrections, entry);
  }

  #exists(source: string): boolean {
    return existsSync(path.join(this.#inputDirectory, source));
  }

  #isComplete(summary: EntrySummary): boolean {
    return !summary.retry && this.store.hasResultFiles(summary);
  }

  /** Returns a missing source with this content hash, if there is one, and stops tracking it. */
  #takeMissingSource(content: string): string | undefined {
    const sources = this.#missingSources.get(content) ?? new Set<string>();
    for (const source of sources) {
      sources.delete(source);
      if (this.store.ledger.getSummary(source)?.content === content && !this.#exists(source)) return source;
    }
    this.#missingSources.delete(content);
    return undefined;
  }
}
