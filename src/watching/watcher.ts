import path from 'node:path';
import { getRelativeName } from '../formats/find-files.ts';
import type { RunEvent } from '../graphs/stage.ts';
import { combineFingerprints } from '../results/ledger/fingerprint.ts';
import type { InputTracker, ReadStatus } from '../results/ledger/input-tracker.ts';
import { sleepUnlessAborted } from '../util/sleep.ts';
import { DebounceQueue, type DebounceOptions } from './debounce-queue.ts';
import { DirectoryIndex, type DirectoryIndexOptions } from './directory-index.ts';

const STATUS_INTERVAL_MS = 250;

/** The format-specific operations that the watcher needs. */
export interface FormatInspector {
  /** Returns the reason to skip a file that is not a scan, and the paths of the files that it references. */
  classifyFile(file: string): Promise<{ skipReason?: string; parts: string[] }>;
  /** A matching file is classified as soon as it changes, so that its parts are not treated as separate scans. */
  multipartPattern: RegExp;
  describePart(owner: string): string;
  looksIncomplete(file: string): Promise<boolean>;
}

export type WatcherOptions = Pick<DirectoryIndexOptions, 'root' | 'isIgnored' | 'skipMarker'> &
  DebounceOptions &
  FormatInspector;

export interface ReadyFile {
  source: string;
  path: string;
  skipReason?: string;
  stagingDirectory: string;
}

/** Watches a directory, and emits each complete file that has no up-to-date entry in the ledger. */
export class Watcher {
  readonly #options: WatcherOptions;
  readonly #inputTracker: InputTracker;
  readonly #report: (event: RunEvent) => void;
  readonly #ending: AbortSignal;
  readonly #index: DirectoryIndex;
  readonly #queue: DebounceQueue;
  /** Maps each part of a multipart export to the export's main file. */
  readonly #owners = new Map<string, string>();
  readonly #unclassified = new Set<string>();

  constructor(
    options: WatcherOptions,
    inputTracker: InputTracker,
    report: (event: RunEvent) => void,
    ending: AbortSignal,
  ) {
    this.#options = options;
    this.#inputTracker = inputTracker;
    this.#report = report;
    this.#ending = ending;
    this.#queue = new DebounceQueue(options);
    const listeners = {
      onChange: (name: string, fingerprint: string) => this.#handleChange(name, fingerprint),
      onRemove: (name: string) => inputTracker.markMissing(name),
      log: (text: string) => report({ kind: 'message', text }),
    };
    this.#index = new DirectoryIndex({ ...options, ...listeners }, ending);
  }

  async *watchFiles(): AsyncGenerator<ReadyFile> {
    try {
      await this.#index.start();
      for (const source of this.#inputTracker.listSources())
        if (!this.#index.has(source)) this.#inputTracker.markMissing(source);
      this.#report({ kind: 'message', text: `Watching ${this.#options.root}` });
      // Both loops stop when `ending` is aborted, and neither is expected to reject.
      void Promise.all([this.#index.trackChanges(), this.#reportStatus()]);
      for (let name; (name = await this.#queue.take(this.#ending)) !== undefined;) {
        const file = await this.#admitIfReady(name);
        if (file) yield file;
      }
    } finally {
      this.#index.close();
    }
  }

  async #reportStatus(): Promise<void> {
    for (let lastReported = ''; !this.#ending.aborted; await sleepUnlessAborted(STATUS_INTERVAL_MS, this.#ending)) {
      const status = {
        kind: 'status',
        ...this.#inputTracker.store.counts,
        waiting: this.#queue.pendingCount,
      } as const;
      if (lastReported !== (lastReported = JSON.stringify(status))) this.#report(status);
    }
  }

  #handleChange(name: string, fingerprint: string): void {
    if (this.#inputTracker.isUpToDate(name, fingerprint)) return;
    this.#queue.recordChange(name);
    if (this.#options.multipartPattern.test(name)) this.#unclassified.add(name);
    const owner = this.#owners.get(name);
    if (owner) this.#queue.recordChange(owner);
  }

  async #classifyFile(name: string) {
    const { root, classifyFile } = this.#options;
    const { skipReason, parts: files } = await classifyFile(path.join(root, name));
    const parts = files.map((file) => getRelativeName(root, file));
    for (const part of parts.filter((candidate) => this.#owners.get(candidate) !== name)) {
      this.#owners.set(part, name);
      if (this.#index.has(part)) this.#queue.enqueueUnchanged(part);
    }
    return { skipReason, parts };
  }

  async #admitIfReady(source: string): Promise<ReadyFile | undefined> {
    for (const name of this.#unclassified) if (this.#unclassified.delete(name)) await this.#classifyFile(name);
    const { root, describePart, looksIncomplete } = this.#options;
    const owner = this.#owners.get(source);
    const { skipReason, parts } = owner
      ? { skipReason: describePart(owner), parts: [] }
      : await this.#classifyFile(source);
    const names = [source, ...parts];
    const files = names.map((name) => path.join(root, name));
    const fingerprints = await Promise.all(names.map((name) => this.#index.refreshEntry(name)));
    const fingerprint = combineFingerprints(fingerprints);
    if (!fingerprints[0] || (!owner && parts.length > 0 && this.#inputTracker.isUpToDate(source, fingerprint)))
      return void this.#queue.finish(source);

    const appearsIncomplete = async () =>
      fingerprints.includes('') || (await Promise.all(files.map(looksIncomplete))).includes(true);
    if (!this.#queue.isStable(names)) return void this.#queue.requeueWhenStable(source, names);
    // The timeout is evaluated at the start of an attempt, so that time in downstream queues does not count towards it.
    const isLastAttempt = this.#queue.hasTimedOut(names);
    if (!skipReason && !isLastAttempt && (await appearsIncomplete()))
      return void this.#queue.requeueWithBackoff(source, names);
    const shouldCommit = (status: ReadStatus) => {
      const isAccepted = status === 'intact' || (status === 'unreadable' && isLastAttempt);
      if (isAccepted) this.#queue.finish(source);
      else if (status === 'changed') this.#queue.requeueWhenStable(source, names);
      else this.#queue.requeueWithBackoff(source, names);
      return isAccepted;
    };
    const stagingDirectory = await this.#inputTracker.admitFile(
      { source, files, stamp: fingerprint, metadata: skipReason, isSkipped: Boolean(skipReason) },
      shouldCommit,
    );
    return stagingDirectory
      ? { source, path: files[0]!, skipReason, stagingDirectory }
      : void this.#queue.finish(source);
  }
}
