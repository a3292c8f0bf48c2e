import { pathToFileURL } from 'node:url';
import { Piscina } from 'piscina';
import { getErrorMessage } from '../util/errors.ts';
import { getInstalledPath } from '../util/installation.ts';
import { getByteSize } from '../util/shared-memory.ts';
import { sum } from '../statistics/descriptive.ts';
import type { Failure, Task, TimedOutcome } from './task.ts';

export interface WorkerSetup {
  /** A module that exports `catalog`, the built-in stage catalog, and `loadPluginCatalog(file)`. */
  catalogUrl: string;
  /** Built-in stage types that a thread imports as it starts, while the run is still being prepared. */
  types: string[];
}

export interface PoolMessage {
  task: Task;
  /** Shared memory in which the worker stores its current step index, so that a crash can be attributed to a stage. */
  currentStep: Int32Array;
  /** The total size of the pool's results so far. The worker may still hold some of them as garbage. */
  producedBytes: number;
}

const NOT_STARTED = -1;
/** For tasks shorter than this, the dispatch latency is significant. */
const SHORT_TASK_MS = 2;
/** The factor by which the recent maximum duration decays with each task. */
const DURATION_DECAY = 0.8;

/** Runs tasks on up to a given number of threads. Its queue is bounded by the windows of the stages that use it. */
export class Pool {
  readonly #threads: Piscina<PoolMessage, TimedOutcome>;
  readonly #freeStepBuffers: Int32Array[] = [];
  #producedBytes = 0;
  #recentMaxDurationMs = SHORT_TASK_MS;
  /** Whether a thread may have a second task queued. The first worker crash disables this. */
  #isPipeliningAllowed = true;
  /** The error that prevents any thread from starting. */
  #startupError: string | undefined;

  constructor(workers: number, setup: WorkerSetup) {
    this.#threads = new Piscina({
      filename: pathToFileURL(getInstalledPath('dist', 'pool-worker.js')).href,
      // The other threads start when tasks queue up, so a run on a single scan starts only one.
      minThreads: 1,
      maxThreads: workers,
      idleTimeout: Infinity,
      concurrentTasksPerWorker: 2,
      // While tasks are short, a busy thread receives its next task in advance. A long task must go to the first idle
      // thread.
      loadBalancer: (_, threads) => {
        const canPipeline =
          this.#isPipeliningAllowed && this.#recentMaxDurationMs < SHORT_TASK_MS && threads.length === workers;
        const findThreadWithLoad = (taskCount: number) =>
          threads.find(({ currentUsage }) => currentUsage === taskCount);
        return findThreadWithLoad(0) ?? ((canPipeline && findThreadWithLoad(1)) || null);
      },
      workerData: setup,
      recordTiming: false,
    });
    this.#threads.on('error', (error) => {
      // Piscina replaces a thread that exits between tasks, but not one that fails during startup.
      if (this.#threads.threads.length > 0) return;
      this.#startupError = getErrorMessage(error);
      void this.close();
    });
  }

  async run(task: Task, canRetry = true): Promise<TimedOutcome> {
    const currentStep = this.#freeStepBuffers.pop() ?? new Int32Array(new SharedArrayBuffer(4));
    currentStep[0] = NOT_STARTED;
    const wasPipeliningAllowed = this.#isPipeliningAllowed;
    try {
      if (this.#startupError) throw new Error(this.#startupError);
      const outcome = await this.#threads.run({ task, currentStep, producedBytes: this.#producedBytes });
      this.#producedBytes += getByteSize(outcome);
      this.#recentMaxDurationMs = Math.max(sum(outcome.stepDurationsMs), DURATION_DECAY * this.#recentMaxDurationMs);
      return outcome;
    } catch (error) {
      // Either of the thread's two tasks may have caused the crash. Both are retried, with pipelining disabled.
      this.#isPipeliningAllowed = false;
      const step = Atomics.load(currentStep, 0);
      const stage = task.steps[Math.max(0, step)]!.id;
      const createFailure = (scope: Failure['scope'], message: string) => ({
        failure: { stage, message, scope },
        stepDurationsMs: [],
      });
      if (this.#startupError) return createFailure('run', `No worker can start: ${this.#startupError}`);
      if (/could not be cloned/.test(getErrorMessage(error)))
        return createFailure('run', `Items must be plain data: ${getErrorMessage(error)}`);
      if ((step === NOT_STARTED || wasPipeliningAllowed) && canRetry) return this.run(task, false);
      return createFailure('input', `A worker died in stage "${stage}" (${getErrorMessage(error)}).`);
    } finally {
      this.#freeStepBuffers.push(currentStep);
    }
  }

  close(): Promise<void> {
    return this.#threads.destroy();
  }
}
