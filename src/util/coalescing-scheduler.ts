import { AsyncEvent } from './async-event.ts';
import { sleepUnlessAborted } from './sleep.ts';

/** Returns true on success, or false to be retried. An exception stops the scheduler, and `run` rejects with it. */
export type ScheduledJob = (context: { isFinal: boolean }) => Promise<boolean>;

/** The delay after a run is the largest of the delays that apply to it. Every number defaults to 0. */
export interface CoalescingSchedulerOptions {
  /** The delay before the first run, from the call to `run`. */
  initialDelayMs?: number;
  /** The delay after every run. */
  minDelayMs?: number;
  /** The delay after a run that returned false. */
  retryDelayMs?: number;
  /** The delay as a multiple of the job's duration: 10 limits the job to under a tenth of the elapsed time. */
  durationFactor?: number;
  /** Use the shorter of the last two durations, so that one slow run, such as a disk stall, causes no long delay. */
  ignoreSingleSlowRun?: boolean;
  /** Whether the job runs once more at shutdown. The default, `if-pending`, does so for an unserved request or retry. */
  finalRun?: 'always' | 'if-pending' | 'never';
}

/**
 * Runs a job on request, one run at a time. A request to an idle scheduler is served immediately. All requests that
 * arrive during a run, or during the delay after it, are served by one further run.
 */
export class CoalescingScheduler {
  readonly #job: ScheduledJob;
  readonly #options: CoalescingSchedulerOptions;
  readonly #requested = new AsyncEvent();
  #isPending = false;

  constructor(job: ScheduledJob, options: CoalescingSchedulerOptions = {}) {
    this.#job = job;
    this.#options = options;
  }

  /** May be called before `run`. */
  request(): void {
    this.#isPending = true;
    this.#requested.notify();
  }

  /** Serves requests until `shutdown` is aborted. The final run skips any remaining delay and is not retried. */
  async run(shutdown: AbortSignal): Promise<void> {
    const { initialDelayMs = 0, minDelayMs = 0, retryDelayMs = 0, durationFactor = 0 } = this.#options;
    const { ignoreSingleSlowRun = false, finalRun = 'if-pending' } = this.#options;
    let previousDurationMs = 0;
    if (initialDelayMs > 0) await sleepUnlessAborted(initialDelayMs, shutdown);
    while (!shutdown.aborted) {
      if (!this.#isPending) {
        await this.#requested.wait(shutdown);
        continue;
      }
      this.#isPending = false;
      const startTime = performance.now();
      const succeeded = await this.#job({ isFinal: false });
      const durationMs = performance.now() - startTime;
      const typicalMs = ignoreSingleSlowRun ? Math.min(durationMs, previousDurationMs) : durationMs;
      // A failed run may have spent its time in timeouts, which does not predict the next duration.
      previousDurationMs = succeeded ? durationMs : 0;
      if (!succeeded) this.#isPending = true;
      const delayMs = Math.max(minDelayMs, durationFactor * typicalMs, succeeded ? 0 : retryDelayMs);
      await sleepUnlessAborted(delayMs, shutdown);
    }
    if (finalRun === 'always' || (finalRun === 'if-pending' && this.#isPending)) await this.#job({ isFinal: true });
  }
}
