import { addAbortListener } from 'node:events';

/** Resolves after `delayMs`, or as soon as `signal` is aborted. It never rejects. */
export async function sleepUnlessAborted(delayMs: number, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return;
  const { promise, resolve } = Promise.withResolvers<unknown>();
  const timer = setTimeout(resolve, delayMs);
  using _listener = addAbortListener(signal, resolve);
  await promise;
  clearTimeout(timer);
}
