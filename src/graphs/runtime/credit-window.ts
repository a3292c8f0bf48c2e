import { AsyncEvent } from '../../util/async-event.ts';
import type { UnitProfiler } from './unit-profiler.ts';

export interface Credit {
  /** Replaces the item's estimated size with its actual size. */
  setSize(bytes: number): void;
  release(): void;
}

/** Bounds the count and the bytes of one stage's items that are in flight or unconsumed. It has a single producer. */
export class CreditWindow {
  readonly #limit: { items: number; bytes: number };
  readonly #profiler: UnitProfiler | undefined;
  readonly #changed = new AsyncEvent();
  #itemCount = 0;
  #byteCount = 0;
  /** The expected size of the next item, in bytes. The first item is assumed to fill the window. */
  #estimatedBytes: number | undefined;
  #isClosed = false;

  constructor(limit: { items: number; bytes: number }, profiler?: UnitProfiler) {
    this.#limit = limit;
    this.#profiler = profiler;
  }

  /** Waits for capacity. Returns undefined if the window is closed, in which case the item must not be produced. */
  async acquire(): Promise<Credit | undefined> {
    while (!this.#isClosed && !this.#hasCapacity()) {
      const change = this.#changed.waitForNext();
      await (this.#profiler?.measureActivity('blocked', change) ?? change);
    }
    if (this.#isClosed) return undefined;
    let reservedBytes = this.#estimatedBytes ?? this.#limit.bytes;
    this.#adjustUsage(1, reservedBytes);
    return {
      setSize: (bytes) => {
        // The estimate decays slowly, so that one small item does not admit many large ones.
        if (bytes > 0 || this.#estimatedBytes === undefined)
          this.#estimatedBytes = Math.max(bytes, 0.9 * (this.#estimatedBytes ?? 0));
        this.#adjustUsage(0, bytes - reservedBytes);
        reservedBytes = bytes;
      },
      release: () => this.#adjustUsage(-1, -reservedBytes),
    };
  }

  close(): void {
    this.#isClosed = true;
    this.#changed.notify();
  }

  #hasCapacity(): boolean {
    const fits = this.#byteCount + (this.#estimatedBytes ?? Infinity) <= this.#limit.bytes;
    return this.#itemCount === 0 || (this.#itemCount < this.#limit.items && fits);
  }

  #adjustUsage(items: number, bytes: number): void {
    this.#itemCount += items;
    this.#byteCount += bytes;
    this.#changed.notify();
  }
}
