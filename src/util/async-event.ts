import { addAbortListener } from 'node:events';

/**
 * An auto-reset event for a consumer loop. Notifications that arrive while nothing waits are coalesced into one, which
 * the next `wait` consumes. A wake-up carries no data, so the consumer must check its condition again.
 */
export class AsyncEvent {
  #isSet = false;
  #pending: PromiseWithResolvers<void> | undefined;

  notify(): void {
    this.#isSet = this.#pending === undefined;
    this.#pending?.resolve();
    this.#pending = undefined;
  }

  /** Ignores earlier notifications, which saves a redundant wake-up for a caller that has just checked its condition. */
  waitForNext(): Promise<void> {
    this.#isSet = false;
    return this.wait();
  }

  /** Resolves on a stored or later notification, or when `signal` is aborted. It never rejects. */
  wait(signal?: AbortSignal): Promise<void> {
    if (this.#isSet || signal?.aborted) {
      this.#isSet = false;
      return Promise.resolve();
    }
    const { promise } = (this.#pending ??= Promise.withResolvers());
    if (!signal) return promise;
    const listener = addAbortListener(signal, () => this.notify());
    return promise.then(() => listener[Symbol.dispose]());
  }
}
