import { Piscina } from 'piscina';
import { CoalescingScheduler } from '../util/coalescing-scheduler.ts';
import { getErrorMessage } from '../util/errors.ts';
import { getInstalledPath } from '../util/installation.ts';

/** With a `durationFactor` of 1, the output directory's lock is free for at least half of the time. */
const SCHEDULE = { durationFactor: 1, retryDelayMs: 1000 };

/** Updates the tables after each save. It uses its own thread, so the page never waits for a large table. */
export class TableUpdateScheduler {
  /** The error message of the last update, if that failed. */
  lastError: string | undefined;
  readonly #outputDirectory: string;
  readonly #scheduler = new CoalescingScheduler(() => this.#updateTables(), SCHEDULE);
  readonly #thread = new Piscina<string, boolean>({
    filename: getInstalledPath('dist', 'publish-thread.js'),
    minThreads: 0,
    maxThreads: 1,
    idleTimeout: 600_000,
  });

  constructor(outputDirectory: string) {
    this.#outputDirectory = outputDirectory;
  }

  requestUpdate(): void {
    this.#scheduler.request();
  }

  /** Serves requests until `shutdown` is aborted, and then any that is still pending. */
  async run(shutdown: AbortSignal): Promise<void> {
    await this.#scheduler.run(shutdown);
    await this.#thread.destroy();
  }

  async #updateTables(): Promise<boolean> {
    try {
      const isUpdated = await this.#thread.run(this.#outputDirectory);
      this.lastError = undefined;
      return isUpdated;
    } catch (error) {
      this.lastError = getErrorMessage(error);
      return false;
    }
  }
}
