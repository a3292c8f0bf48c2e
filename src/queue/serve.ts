import { existsSync, mkdirSync } from 'node:fs';
import { hostname } from 'node:os';
import path from 'node:path';
import { Worker } from 'bullmq';
import { z } from 'zod';
import { OutputLockedError, getErrorMessage, RunError } from '../util/errors.ts';
import { runCell } from '../experiments/run-cell.ts';
import { lockDirectory } from '../util/directory-lock.ts';
import type { RunSummary } from '../graphs/run.ts';
import { getDefaultWorkerCount, type RunSettings } from '../graphs/session.ts';
import { RUNNING_MARKER } from '../results/layout.ts';
import { AsyncEvent } from '../util/async-event.ts';
import { sleepUnlessAborted } from '../util/sleep.ts';
import { connectToQueue } from './connection.ts';
import { FileRunner } from './file-runner.ts';
import { cellJobSchema, fileJobSchema, type CellJob, type FileJob, type FileResult, type JobKind } from './jobs.ts';
import type { Permissions } from './permissions.ts';

/**
 * A dead worker's jobs are reassigned within 15 s. A job that stalls more than `maxStalledCount` times fails its run.
 */
const STALLED_JOB_OPTIONS = { lockDuration: 10_000, stalledInterval: 5000, maxStalledCount: 5 };
const FILES_PER_THREAD = 4;
const LOCK_RETRY_DELAY_MS = 1000;

type WorkerSettings = RunSettings & Required<Pick<RunSettings, 'stopping' | 'report'>>;

/** Executes the jobs of any number of runs. */
class JobExecutor {
  readonly #permissions: Permissions;
  readonly #settings: WorkerSettings;
  /** By the absolute path of the run's staging root. */
  readonly #runners = new Map<string, FileRunner>();

  constructor(permissions: Permissions, settings: WorkerSettings) {
    this.#permissions = permissions;
    this.#settings = settings;
  }

  async executeFileJob(job: FileJob): Promise<FileResult> {
    const stagingRoot = path.join(job.output, job.stagingRoot);
    this.#permissions.assertWritable(stagingRoot);
    if (!existsSync(path.join(stagingRoot, RUNNING_MARKER)))
      throw new RunError(
        `It cannot see the run in ${job.output}. Either the run has ended, or the directory is not shared storage mounted at the same path on every machine.`,
      );
    let runner = this.#runners.get(stagingRoot);
    if (!runner || runner.hasEnded) {
      this.#settings.report({ kind: 'message', text: `Working on ${job.output}` });
      const graph = this.closeIdleRunners().then(() => this.#permissions.loadGraph(job.graph, job.values));
      this.#runners.set(stagingRoot, (runner = new FileRunner(graph, job, this.#settings)));
    }
    return runner.run(job);
  }

  async executeCellJob({ runs, seed }: CellJob): Promise<RunSummary> {
    const directory = path.dirname(runs[0]!.output);
    for (const output of [directory, ...runs.map((run) => run.output)]) this.#permissions.assertWritable(output);
    const loadedRuns = [];
    for (const { graph, values, output } of runs)
      loadedRuns.push({ graph: await this.#permissions.loadGraph(graph, values), output });
    await this.closeIdleRunners();
    using lock = await this.#waitForLock(directory);
    if (!lock) return { failures: 0, stopped: true };
    this.#settings.report({ kind: 'message', text: `Working on ${directory}` });
    return await runCell(loadedRuns, { ...this.#settings, seed });
  }

  /** Frees the threads and device memory of the runs that have no active job on this worker. */
  async closeIdleRunners(): Promise<void> {
    const idle = [...this.#runners].filter(([, runner]) => runner.isIdle);
    await Promise.all(idle.map(([stagingRoot, runner]) => (this.#runners.delete(stagingRoot), runner.close())));
  }

  /** After the server has lost a job, the worker that had it may still hold the lock. Returns undefined on shutdown. */
  async #waitForLock(directory: string): Promise<Disposable | undefined> {
    mkdirSync(directory, { recursive: true });
    for (
      const { stopping } = this.#settings;
      !stopping.aborted;
      await sleepUnlessAborted(LOCK_RETRY_DELAY_MS, stopping)
    ) {
      try {
        return await lockDirectory(directory);
      } catch (error) {
        if (!(error instanceof OutputLockedError)) throw error;
      }
    }
    return undefined;
  }
}

/** Processes jobs until `stopping` is aborted, then finishes the active file jobs and checkpoints the active cell. */
export async function serveJobs(address: string, permissions: Permissions, settings: WorkerSettings): Promise<void> {
  const log = (text: string) => settings.report({ kind: 'message', text });
  const { redis, name, options } = await connectToQueue(address, log);
  const executor = new JobExecutor(permissions, settings);
  const activeJobs = new Set<Promise<unknown>>();

  function startWorker<Data>(
    kind: JobKind,
    schema: z.ZodType<Data>,
    concurrency: number,
    execute: (job: Data) => Promise<unknown>,
  ) {
    async function validateAndExecute(payload: unknown) {
      const { data, error } = schema.safeParse(payload);
      if (error) throw new RunError(`The job is invalid. ${z.prettifyError(error).replace(/\s+/g, ' ')}`);
      return execute(data);
    }
    const processJob = ({ data }: { data: unknown }) => {
      const work = validateAndExecute(data).catch((error) => {
        log(`A job failed. ${getErrorMessage(error)}`);
        throw new RunError(`The worker on ${hostname()} failed. ${getErrorMessage(error)}`);
      });
      activeJobs.add(work);
      return work.finally(() => activeJobs.delete(work));
    };
    return new Worker(kind, processJob, { ...options, ...STALLED_JOB_OPTIONS, concurrency }).on('error', () => {});
  }

  const workers = [
    startWorker('files', fileJobSchema, FILES_PER_THREAD * (settings.workers ?? getDefaultWorkerCount()), (job) =>
      executor.executeFileJob(job),
    ),
    startWorker('cells', cellJobSchema, 1, (job) => executor.executeCellJob(job)),
  ];
  log(`Waiting for jobs from ${name}.`);
  await new AsyncEvent().wait(settings.stopping);
  // If the server is unreachable, results cannot be delivered, so the close is forced.
  await Promise.all(workers.map((worker) => worker.close(redis.status !== 'ready')));
  await Promise.allSettled(activeJobs);
  await executor.closeIdleRunners();
  redis.disconnect();
}
