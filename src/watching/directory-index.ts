import { watch, type FSWatcher } from 'node:fs';
import { realpath } from 'node:fs/promises';
import path from 'node:path';
import { hasErrorCode, getErrorMessage } from '../util/errors.ts';
import { listDirectory } from '../formats/find-files.ts';
import { getFileStamp, statIfExists } from '../results/ledger/fingerprint.ts';
import { AsyncEvent } from '../util/async-event.ts';
import { sleepUnlessAborted } from '../util/sleep.ts';

/** The intervals grow with the size of the tree, which limits an idle watcher to about 1% of a core. */
const POLL_INTERVAL_MS = { min: 500, perDirectory: 5 };
const RESCAN_INTERVAL_MS = { min: 2000, perFile: 2, perDirectory: 25 };
/** Events are batched for this long, since a copy raises one for every block that it writes. */
const EVENT_BATCH_MS = 25;
const STAT_BATCH_SIZE = 64;

export interface DirectoryIndexOptions {
  root: string;
  isIgnored(name: string): boolean;
  /** A subdirectory that contains a file with this name is skipped. */
  skipMarker: string;
  /** Names are paths below the root, with forward slashes. */
  onChange(name: string, fingerprint: string): void;
  onRemove(name: string): void;
  log(text: string): void;
}

interface DirectoryState {
  /** The fingerprint of each file, by its path below the root. */
  files: Map<string, string>;
  subdirectories: Set<string>;
  /** The directory's fingerprint when it was last listed. */
  fingerprint?: string;
  realPath?: string;
  errorMessage?: string;
  watcher?: FSWatcher;
}

const getParentName = (name: string) => name.slice(0, Math.max(0, name.lastIndexOf('/')));

async function forEachInBatches(names: string[], visit: (name: string) => Promise<unknown>, signal: AbortSignal) {
  for (let start = 0; start < names.length && !signal.aborted; start += STAT_BATCH_SIZE)
    await Promise.all(names.slice(start, start + STAT_BATCH_SIZE).map(visit));
}

/**
 * Indexes the files below a directory, and reports each addition, change and removal. A periodic full rescan is
 * authoritative. Two cheaper sources reduce latency: file system events, which a network share does not deliver, and
 * polling the timestamps of directories.
 */
export class DirectoryIndex {
  readonly #options: DirectoryIndexOptions;
  readonly #ending: AbortSignal;
  readonly #directories = new Map<string, DirectoryState>([['', { files: new Map(), subdirectories: new Set() }]]);
  readonly #eventNames = new Set<string>();
  readonly #eventReceived = new AsyncEvent();
  #fileCount = 0;
  #device: number | undefined;

  constructor(options: DirectoryIndexOptions, ending: AbortSignal) {
    this.#options = options;
    this.#ending = ending;
  }

  has(name: string): boolean {
    return this.#directories.get(getParentName(name))?.files.has(name) ?? false;
  }

  /** Performs the initial scan. */
  start(): Promise<void> {
    return this.#scanDirectory('', true);
  }

  /** Tracks changes until the `ending` signal is aborted. */
  async trackChanges(): Promise<void> {
    const repeatUntilEnd = async (wait: () => Promise<void>, work: () => Promise<void>) => {
      for (await wait(); !this.#ending.aborted; await wait()) await work();
    };
    const createSleep = (min: number, getDelayMs: () => number) => () =>
      sleepUnlessAborted(Math.max(min, getDelayMs()), this.#ending);
    const createScan = (isFullScan: boolean) => () =>
      forEachInBatches([...this.#directories.keys()], (name) => this.#scanDirectory(name, isFullScan), this.#ending);
    await Promise.all([
      repeatUntilEnd(
        createSleep(POLL_INTERVAL_MS.min, () => POLL_INTERVAL_MS.perDirectory * this.#directories.size),
        createScan(false),
      ),
      repeatUntilEnd(
        createSleep(
          RESCAN_INTERVAL_MS.min,
          () => RESCAN_INTERVAL_MS.perFile * this.#fileCount + RESCAN_INTERVAL_MS.perDirectory * this.#directories.size,
        ),
        createScan(true),
      ),
      repeatUntilEnd(
        () => this.#eventReceived.wait(this.#ending).then(() => sleepUnlessAborted(EVENT_BATCH_MS, this.#ending)),
        () => this.#processEvents(),
      ),
    ]);
  }

  /** Updates the index entry for `name`. Returns its fingerprint, which is empty unless it is a file. */
  async refreshEntry(name: string): Promise<string> {
    const stats = await statIfExists(path.join(this.#options.root, name));
    const parent = this.#directories.get(getParentName(name));
    if (!parent) return '';
    const [previousFingerprint, fingerprint] = [parent.files.get(name), getFileStamp(stats)];
    if (!stats?.isDirectory() && parent.subdirectories.delete(name)) this.#removeDirectory(name);
    if (fingerprint && fingerprint !== previousFingerprint) {
      parent.files.set(name, fingerprint);
      if (!previousFingerprint) this.#fileCount++;
      this.#options.onChange(name, fingerprint);
    } else if (!fingerprint && previousFingerprint) {
      this.#removeFile(parent, name);
    }
    if (stats?.isDirectory() && !parent.subdirectories.has(name)) {
      parent.subdirectories.add(name);
      this.#directories.set(name, { files: new Map(), subdirectories: new Set() });
      await this.#scanDirectory(name, true);
    }
    return fingerprint;
  }

  async #processEvents(): Promise<void> {
    const names = [...this.#eventNames];
    this.#eventNames.clear();
    const { skipMarker } = this.#options;
    const processEvent = (name: string) =>
      path.posix.basename(name) === skipMarker
        ? this.#scanDirectory(getParentName(name), true)
        : this.refreshEntry(name);
    await forEachInBatches(names, processEvent, this.#ending);
  }

  /** Without `isFullScan`, it stats only added and removed names, and only if the directory has changed. */
  async #scanDirectory(name: string, isFullScan: boolean): Promise<void> {
    const directory = this.#directories.get(name);
    if (!directory) return;
    const absolutePath = path.join(this.#options.root, name);
    const stats = await statIfExists(absolutePath);
    const fingerprint = stats && [stats.dev, stats.ino, stats.mtimeMs, stats.ctimeMs].join();
    const hasChanged = !fingerprint || fingerprint !== directory.fingerprint;
    if (!isFullScan && !hasChanged) return;
    if (!stats && name) return void (await this.refreshEntry(name));

    let names: string[] | undefined;
    try {
      // The watcher starts before the listing, so that no change is missed between the two.
      if (hasChanged) await this.#startWatcher(name, directory, absolutePath);
      names = await this.#listEntries(name, directory, absolutePath, stats?.dev);
      if (directory.errorMessage) this.#options.log(`${absolutePath} is readable again.`);
      [directory.fingerprint, directory.errorMessage] = [fingerprint, undefined];
    } catch (error) {
      if (name && hasErrorCode(error, 'ENOENT')) return void (await this.refreshEntry(name));
      if (!directory.errorMessage)
        this.#options.log(`Cannot read ${absolutePath} (${getErrorMessage(error)}). Retrying until it is readable.`);
      [directory.fingerprint, directory.errorMessage] = [undefined, getErrorMessage(error)];
    }
    if (!names) return this.#clearDirectory(directory);

    const listed = new Set(names);
    const removedNames = [...directory.files.keys(), ...directory.subdirectories].filter(
      (entryName) => !listed.has(entryName),
    );
    const namesToRefresh = names.filter(
      (entryName) => !directory.subdirectories.has(entryName) && (isFullScan || !directory.files.has(entryName)),
    );
    await forEachInBatches(
      [...removedNames, ...namesToRefresh],
      (entryName) => this.refreshEntry(entryName),
      this.#ending,
    );
  }

  /** Returns undefined for a skipped directory. */
  async #listEntries(
    name: string,
    directory: DirectoryState,
    absolutePath: string,
    device?: number,
  ): Promise<string[] | undefined> {
    const { isIgnored, skipMarker } = this.#options;
    const names = (await listDirectory(absolutePath)).map((entry) => entry.name);
    if (!name) {
      if (names.length === 0 && device !== (this.#device ?? device)) throw new Error('it is no longer mounted');
      this.#device = device;
    } else if (names.includes(skipMarker) || this.#isSymlinkLoop(name, directory)) {
      return undefined;
    }
    return names
      .filter((entryName) => !isIgnored(entryName))
      .map((entryName) => (name ? `${name}/${entryName}` : entryName));
  }

  #isSymlinkLoop(name: string, { realPath }: DirectoryState): boolean {
    for (let ancestor = name; ancestor;)
      if (this.#directories.get((ancestor = getParentName(ancestor)))?.realPath === realPath) return true;
    return false;
  }

  async #startWatcher(name: string, directory: DirectoryState, absolutePath: string): Promise<void> {
    directory.realPath = await realpath(absolutePath);
    const previousWatcher = directory.watcher;
    const handleEvent = (_: unknown, file: string | null) => {
      if (!file || this.#options.isIgnored(file)) return;
      this.#eventNames.add(name ? `${name}/${file}` : file);
      this.#eventReceived.notify();
    };
    try {
      if (this.#directories.get(name) === directory)
        directory.watcher = watch(absolutePath, { persistent: false }, handleEvent).on('error', () => {});
    } catch {
      // File system events may be unsupported, or the watch limit reached. The periodic rescan still finds changes.
    }
    previousWatcher?.close();
  }

  /** Closes the file system watchers. */
  close(): void {
    for (const { watcher } of this.#directories.values()) watcher?.close();
  }

  #removeFile(directory: DirectoryState, name: string): void {
    directory.files.delete(name);
    this.#fileCount--;
    this.#options.onRemove(name);
  }

  #removeDirectory(name: string): void {
    this.#clearDirectory(this.#directories.get(name)!);
    this.#directories.delete(name);
  }

  #clearDirectory(directory: DirectoryState): void {
    directory.watcher?.close();
    for (const name of directory.files.keys()) this.#removeFile(directory, name);
    for (const name of directory.subdirectories) this.#removeDirectory(name);
    directory.subdirectories.clear();
  }
}
