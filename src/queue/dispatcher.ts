import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { Queue, QueueEvents, type Job } from 'bullmq';
import { RunError } from '../util/errors.ts';
import { AsyncEvent } from '../util/async-event.ts';
import { connectToQueue, type Connection } from './connection.ts';
import type { JobKind } from './jobs.ts';

/** Events can be lost, so each job is also polled at this interval, and added again if the server has lost it. */
const POLL_INTERVAL_MS = 2000;
/** Expires, after `age` seconds, the results of a run that was killed before it collected them. */
const RESULT_RETENTION = { age: 3600 };

interface Waiter {
  pollRequested: AsyncEvent;
  stopping: AbortSignal;
  cancel(): void;
}

/** Submits jobs to the workers and awaits their results. */
export class Dispatcher implements AsyncDisposable {
  readonly #connection: Connection;
  readonly #queue: Queue;
  readonly #events: QueueEvents;
  readonly #waiters = new Map<string, Waiter>();
  readonly #timer: NodeJS.Timeout;

  private constructor(connection: Connection, kind: JobKind) {
    this.#connection = connection;
    this.#queue = new Queue(kind, connection.options).on('error', () => {});
    const requestPoll = ({ jobId }: { jobId: string }) => this.#waiters.get(jobId)?.pollRequested.notify();
    this.#events = new QueueEvents(kind, connection.options)
      .on('error', () => {})
      .on('completed', requestPoll)
      .on('failed', requestPoll);
    this.#timer = setInterval(() => this.#pollAllJobs(), POLL_INTERVAL_MS);
  }

  /** Calls `callback` with a dispatcher, which is closed afterwards. */
  static async use<T>(
    address: string,
    kind: JobKind,
    log: (text: string) => void,
    callback: (dispatcher: Dispatcher) => Promise<T>,
  ): Promise<T> {
    await using dispatcher = new Dispatcher(await connectToQueue(address, log), kind);
    log(`Dispatching the ${kind} to each \`pipeline worker\` on ${dispatcher.#connection.name}.`);
    await dispatcher.#events.waitUntilReady();
    return await callback(dispatcher);
  }

  /**
   * Returns the job's result. Once `stopping` is aborted, it returns undefined for a job that no worker has started,
   * and also for an active job unless `drain` is set.
   */
  async run(title: string, data: object, stopping: AbortSignal, { drain }: { drain: boolean }): Promise<unknown> {
    if (stopping.aborted) return undefined;
    const jobId = randomUUID();
    const { promise: cancelled, resolve: cancel } = Promise.withResolvers<void>();
    const waiter: Waiter = { pollRequested: new AsyncEvent(), stopping, cancel };
    this.#waiters.set(jobId, waiter);
    try {
      const completion = this.#submitAndWait(jobId, data, waiter, drain);
      const job = await Promise.race([completion, cancelled]).catch((error) =>
        Promise.reject(this.#connection.toRedactedError(error)),
      );
      if (job?.failedReason) throw new RunError(`${title}: ${job.failedReason}`);
      return job?.returnvalue;
    } finally {
      this.#waiters.delete(jobId);
    }
  }

  async #submitAndWait(
    jobId: string,
    data: object,
    { pollRequested, stopping }: Waiter,
    drain: boolean,
  ): Promise<Job | undefined> {
    setMaxListeners(0, stopping);
    for (let job: Job | undefined, isDraining = false; ;) {
      if (!job)
        await this.#queue.add('job', data, {
          jobId,
          removeOnComplete: RESULT_RETENTION,
          removeOnFail: RESULT_RETENTION,
        });
      await pollRequested.wait(isDraining ? undefined : stopping);
      job = await this.#queue.getJob(jobId);
      if (!job?.finishedOn && !stopping.aborted) continue;
      // Removal fails while a worker holds the job's lock.
      const isRemoved = (await this.#queue.remove(jobId)) === 1;
      if (job?.finishedOn) return job;
      if (isRemoved || !job || !drain) return undefined;
      isDraining = true;
    }
  }

  #pollAllJobs(): void {
    for (const { pollRequested, stopping, cancel } of this.#waiters.values()) {
      pollRequested.notify();
      // Redis commands block while the server is unreachable, which must not prevent a run from stopping.
      if (stopping.aborted && this.#connection.redis.status !== 'ready') cancel();
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    clearInterval(this.#timer);
    await Promise.allSettled([this.#events.close(), this.#queue.close()]);
    this.#connection.redis.disconnect();
  }
}
