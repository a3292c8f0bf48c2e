import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { renameWithRetrySync, writeFileAtomicSync } from '../util/atomic-write.ts';
import { hasErrorCode } from '../util/errors.ts';
import {
  getDirectoryForKind,
  getFramePath,
  getSourceDirectory,
  REVIEWED_INFIX,
  RUNNING_MARKER,
  STAGING_DIRECTORY,
} from './layout.ts';
import type { EntrySummary, Ledger, LedgerEntry, ResultRows } from './ledger/ledger.ts';
import type { ResultFile } from './result-files.ts';

/** The rows and files that derive from a source's corrections. Without corrections, it has neither. */
export interface Amendment extends Pick<LedgerEntry, 'review' | 'reviewed'> {
  files: (ResultFile & { frame: number })[];
}

function replaceSource({ rows, records }: ResultRows, source: string): ResultRows {
  const tables = Object.entries(rows).map(([name, tableRows]) => [name, tableRows.map((row) => ({ ...row, source }))]);
  return { rows: Object.fromEntries(tables), records };
}

const removeRecursively = (target: string) => rmSync(target, { recursive: true, force: true, maxRetries: 3 });

/**
 * Keeps the ledger and each source's result directories consistent: after a kill at any point, the ledger lists only
 * files that exist. Changes are synchronous, so no two interleave. The caller must hold the output directory's lock.
 */
export class ResultStore implements Disposable {
  /** The number of ledger entries with each status. */
  readonly counts = { done: 0, failed: 0, skipped: 0 };
  readonly ledger: Ledger;
  readonly directory: string;
  readonly #runStagingDirectory = `${STAGING_DIRECTORY}/${randomUUID()}`;
  readonly #listeners: ((source: string) => void)[] = [];

  constructor(outputDirectory: string, ledger: Ledger) {
    this.directory = outputDirectory;
    this.ledger = ledger;
    this.#clearStaging();
    mkdirSync(this.resolvePath(this.#runStagingDirectory), { recursive: true });
    writeFileSync(this.resolvePath(this.#runStagingDirectory, RUNNING_MARKER), '');
    this.#compactLedger();
    for (const { status } of ledger.listSummaries()) this.counts[status]++;
  }

  /** `listener` is called synchronously whenever a source's rows change. */
  addChangeListener(listener: (source: string) => void): void {
    this.#listeners.push(listener);
  }

  resolvePath(...relativePath: string[]): string {
    return path.join(this.directory, ...relativePath);
  }

  /** Returns an unused path, relative to the output directory, for a temporary file or directory. */
  createStagingPath(): string {
    return `${this.#runStagingDirectory}/${randomUUID()}`;
  }

  /** False if the user has deleted one of the source's result directories. */
  hasResultFiles({ source, folders }: EntrySummary): boolean {
    return folders.every((directory) => existsSync(this.resolvePath(getSourceDirectory(directory, source))));
  }

  /** Replaces the source's entry, and replaces its result files with those in `stagingDirectory`. */
  commitEntry(entry: Omit<LedgerEntry, 'folders'>, stagingDirectory?: string): void {
    const { source } = entry;
    const hasStaged = stagingDirectory && existsSync(this.resolvePath(stagingDirectory));
    const getStagedPath = (directory: string) => path.join(stagingDirectory!, getSourceDirectory(directory, source));
    const directories = (hasStaged ? readdirSync(this.resolvePath(stagingDirectory)) : []).filter((directory) =>
      existsSync(this.resolvePath(getStagedPath(directory))),
    );
    this.removeSource(source);
    for (const directory of directories)
      this.#movePath(getStagedPath(directory), getSourceDirectory(directory, source));
    this.#addEntry({ ...entry, folders: directories });
    this.discardStaged(stagingDirectory);
  }

  discardStaged(stagingDirectory?: string): void {
    if (stagingDirectory) removeRecursively(this.resolvePath(stagingDirectory));
  }

  /** For a file whose timestamps changed while its contents did not. */
  updateStamp(source: string, stamp: string): void {
    this.ledger.put({ ...this.ledger.getEntry(source)!, stamp });
  }

  /** Moves the entry and the result files of `previousSource` to `source`. */
  renameSource(previousSource: string, source: string, stamp: string): void {
    const entry = this.ledger.getEntry(previousSource)!;
    this.removeSource(source);
    this.#removeEntry(previousSource);
    for (const directory of entry.folders) {
      this.#movePath(getSourceDirectory(directory, previousSource), getSourceDirectory(directory, source));
      this.#removeSourceDirectory(directory, previousSource);
    }
    const reviewed = entry.reviewed && replaceSource(entry.reviewed, source);
    this.#addEntry({ ...entry, source, stamp, ...replaceSource(entry, source), reviewed });
  }

  /** Replaces the source's reviewed rows and files. Its automatic rows and files are unchanged. */
  applyAmendment(source: string, { files, review, reviewed }: Amendment): void {
    const entry = this.ledger.getEntry(source)!;
    for (const directory of entry.folders) {
      const sourcePath = this.resolvePath(getSourceDirectory(directory, source));
      for (const name of existsSync(sourcePath) ? readdirSync(sourcePath) : [])
        if (name.includes(REVIEWED_INFIX)) removeRecursively(path.join(sourcePath, name));
    }
    for (const { frame, kind, contents } of files) {
      const stagingPath = this.createStagingPath();
      writeFileAtomicSync(this.resolvePath(stagingPath), [contents]);
      this.#movePath(stagingPath, getFramePath({ source, frame }, kind, REVIEWED_INFIX));
    }
    const folders = [...new Set([...entry.folders, ...files.map(({ kind }) => getDirectoryForKind(kind))])];
    this.ledger.put({ ...entry, folders, review, reviewed });
    this.#notifyListeners(source);
  }

  /** Deletes the source's entry and result files. */
  removeSource(source: string): void {
    const directories = this.ledger.getSummary(source)?.folders ?? [];
    this.#removeEntry(source);
    for (const directory of directories) this.#removeSourceDirectory(directory, source);
  }

  [Symbol.dispose](): void {
    try {
      this.#compactLedger();
    } finally {
      this.#clearStaging();
    }
  }

  #clearStaging(): void {
    try {
      removeRecursively(this.resolvePath(STAGING_DIRECTORY));
    } catch (error) {
      // A queue worker may still be writing for a killed run. The next call removes what it leaves.
      if (!hasErrorCode(error, 'ENOTEMPTY')) throw error;
    }
  }

  #compactLedger(): void {
    this.ledger.compactFile(this.resolvePath(this.createStagingPath()));
  }

  #notifyListeners(source: string): void {
    for (const listener of this.#listeners) listener(source);
  }

  #addEntry(entry: LedgerEntry): void {
    this.ledger.put(entry);
    this.counts[entry.status]++;
    this.#notifyListeners(entry.source);
  }

  #removeEntry(source: string): void {
    const summary = this.ledger.getSummary(source);
    if (!summary) return;
    this.ledger.remove(source);
    this.counts[summary.status]--;
    this.#notifyListeners(source);
  }

  /** Also removes parent directories that become empty, since a file may have been moved to remove a patient's name. */
  #removeSourceDirectory(directory: string, source: string): void {
    removeRecursively(this.resolvePath(getSourceDirectory(directory, source)));
    try {
      for (let parent = path.dirname(source); parent !== '.'; parent = path.dirname(parent))
        rmdirSync(this.resolvePath(getSourceDirectory(directory, parent)));
    } catch {
      // The parent holds other results.
    }
  }

  /** Both paths are relative to the output directory. Anything at `to` is replaced. */
  #movePath(from: string, to: string): void {
    const target = this.resolvePath(to);
    removeRecursively(target);
    mkdirSync(path.dirname(target), { recursive: true });
    renameWithRetrySync(this.resolvePath(from), target);
  }
}
