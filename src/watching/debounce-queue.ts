import { AsyncEvent } from '../util/async-event.ts';

interface PendingFile {
  changedAt: number;
  timer?: NodeJS.Timeout;
  /** `take` has returned it, and it has not been finished or requeued. */
  isInProgress?: boolean;
  /** Its timer fired again while it was in progress. */
  needsRerun?: boolean;
}

export interface DebounceOptions {
  /** How long a file must be unchanged before it is read. */
  debounceMs: number;
  /** How long a file that looks incomplete must be unchanged before it is processed anyway. */
  incompleteTimeoutMs: number;
}

const MIN_RETRY_DELAY_MS = 100;

/** A single-consumer queue of changed files. A file is ready once it has been unchanged for `debounceMs`. */
export class DebounceQueue {
  readonly #options: DebounceOptions;
  readonly #pending = new Map<string, PendingFile>();
  readonly #readyNames = new Set<string>();
  readonly #fileReady = new AsyncEvent();

  constructor(options: DebounceOptions) {
    this.#options = options;
  }

  get pendingCount(): number {
    return this.#pending.size;
  }

  recordChange(name: string): void {
    const pending = this.#pending.get(name) ?? { changedAt: 0 };
    pending.changedAt = performance.now();
    this.#schedule(name, pending, this.#options.debounceMs);
  }

  /** Queues a file that has not changed, with no delay. */
  enqueueUnchanged(name: string): void {
    const pending = this.#pending.get(name);
    if (!pending || pending.isInProgress) this.#schedule(name, pending ?? { changedAt: -Infinity }, 0);
  }

  isStable(names: string[]): boolean {
    return this.#getUnchangedMs(names) >= this.#options.debounceMs;
  }

  hasTimedOut(names: string[]): boolean {
    return this.#getUnchangedMs(names) >= this.#options.incompleteTimeoutMs;
  }

  /** Returns the next ready file, or undefined once `signal` is aborted. The caller must finish or requeue the file. */
  async take(signal: AbortSignal): Promise<string | undefined> {
    while (!signal.aborted) {
      for (const name of this.#readyNames) {
        this.#readyNames.delete(name);
        this.#pending.get(name)!.isInProgress = true;
        return name;
      }
      await this.#fileReady.wait(signal);
    }
    return undefined;
  }

  /** Requeues `name` for when all of `names` have been unchanged for `debounceMs`. */
  requeueWhenStable(name: string, names: string[]): void {
    this.#requeue(name, this.#options.debounceMs - this.#getUnchangedMs(names));
  }

  /** Requeues `name` with exponential backoff, until `names` have been unchanged for `incompleteTimeoutMs`. */
  requeueWithBackoff(name: string, names: string[]): void {
    const unchangedMs = this.#getUnchangedMs(names);
    const delayMs = Math.max(
      MIN_RETRY_DELAY_MS,
      Math.min(unchangedMs, this.#options.incompleteTimeoutMs - unchangedMs),
    );
    this.#requeue(name, this.isStable(names) ? delayMs : this.#options.debounceMs - unchangedMs);
  }

  finish(name: string): void {
    const pending = this.#pending.get(name)!;
    pending.isInProgress = false;
    if (pending.needsRerun) this.#schedule(name, pending, 0);
    else if (!pending.timer) this.#pending.delete(name);
  }

  #requeue(name: string, delayMs: number): void {
    this.#schedule(name, Object.assign(this.#pending.get(name)!, { isInProgress: false }), Math.max(0, delayMs));
  }

  #getUnchangedMs(names: string[]): number {
    const changeTimes = names.map((name) => this.#pending.get(name)?.changedAt ?? -Infinity);
    return performance.now() - Math.max(...changeTimes);
  }

  #schedule(name: string, pending: PendingFile, delayMs: number): void {
    const markReady = () => {
      pending.timer = undefined;
      if (pending.isInProgress) pending.needsRerun = true;
      else this.#readyNames.add(name);
      this.#fileReady.notify();
    };
    clearTimeout(pending.timer);
    this.#readyNames.delete(name);
    this.#pending.set(
      name,
      Object.assign(pending, { needsRerun: false, timer: setTimeout(markReady, Math.ceil(delayMs)).unref() }),
    );
  }
}
