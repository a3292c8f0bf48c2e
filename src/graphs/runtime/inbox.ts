import type { Observable, Subscription } from 'rxjs';
import { AsyncEvent } from '../../util/async-event.ts';
import type { Entry, Packet } from './packet.ts';

/**
 * Thrown into a stage whose output was unsubscribed, so that it does not treat cancellation as the end of its input.
 */
export class CancelledError extends Error {}

/** Adapts an Observable to an async iterator. Its queue is bounded by the upstream stage's credit window. */
export class Inbox implements AsyncIterable<Entry> {
  readonly #queue: Packet[] = [];
  readonly #subscription: Subscription;
  readonly #changed = new AsyncEvent();
  #end: { error?: unknown } | undefined;

  constructor(source: Observable<Packet>) {
    this.#subscription = source.subscribe({
      next: (packet) => {
        this.#queue.push(packet);
        this.#changed.notify();
      },
      error: (error) => this.#finish({ error }),
      complete: () => this.#finish({}),
    });
  }

  /** Each entry is released when the next is requested. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Entry> {
    try {
      for (;;) {
        while (this.#queue.length === 0 && !this.#end) await this.#changed.waitForNext();
        if (this.#queue.length === 0) {
          if (this.#end?.error) throw this.#end.error;
          return;
        }
        const { entry, release } = this.#queue.shift()!;
        try {
          yield entry;
        } finally {
          release();
        }
      }
    } finally {
      this.cancel();
    }
  }

  cancel(): void {
    this.#subscription.unsubscribe();
    for (const { release } of this.#queue.splice(0)) release();
    this.#finish({ error: new CancelledError() });
  }

  #finish(end: { error?: unknown }): void {
    this.#end = end;
    this.#changed.notify();
  }
}
