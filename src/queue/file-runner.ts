import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { RunError } from '../util/errors.ts';
import type { Graph } from '../graphs/graph.ts';
import { findIdentityDifferences } from '../graphs/output-directory.ts';
import { Session, type RunSettings } from '../graphs/session.ts';
import { defineSink, defineSource, type Item } from '../graphs/stage.ts';
import { scanFiles, tableRows, type ScanFile, type TableRows } from '../stages/ports.ts';
import { groupByFile } from '../results/group-items.ts';
import { AsyncEvent } from '../util/async-event.ts';
import { splitGraph, replaceStage } from './graph-parts.ts';
import type { FileJob, FileResult } from './jobs.ts';

/**
 * Runs the stages between a graph's source and sink. It outlives each job, so threads and compiled networks are reused.
 */
export class FileRunner {
  /** Settles when the graph has ended. Before `close`, that happens only on failure. */
  readonly ended: Promise<void>;
  readonly #queuedItems: Item<ScanFile>[] = [];
  /** By staging directory. */
  readonly #pendingJobs = new Map<string, PromiseWithResolvers<Item<TableRows>[]>>();
  readonly #itemQueued = new AsyncEvent();
  readonly #closing = new AbortController();

  constructor(graph: Promise<Graph>, firstJob: FileJob, settings: RunSettings) {
    this.ended = this.#runGraph(graph, firstJob, settings);
  }

  get isIdle(): boolean {
    return this.#pendingJobs.size === 0;
  }

  get hasEnded(): boolean {
    return this.#closing.signal.aborted;
  }

  async run({ stagingRoot, metadata, value }: FileJob): Promise<FileResult> {
    const attempt = randomUUID();
    const stagingDirectory = `${stagingRoot}/${attempt}`;
    this.#queuedItems.push({ key: metadata.source, epoch: 0, stagingDirectory, metadata, value });
    this.#itemQueued.notify();
    const result = Promise.withResolvers<Item<TableRows>[]>();
    this.#pendingJobs.set(stagingDirectory, result);
    const items = await result.promise;
    return { attempt, items: items.map((item) => ({ metadata: item.metadata, value: { ...item.value } })) };
  }

  close(): Promise<void> {
    this.#closing.abort();
    return this.ended;
  }

  async #runGraph(
    graphPromise: Promise<Graph>,
    { output, seed, identity }: FileJob,
    settings: RunSettings,
  ): Promise<void> {
    // The session is disposed after the catch block, so that pending jobs fail without waiting for its threads.
    await using resources = new AsyncDisposableStack();
    try {
      const graph = await graphPromise;
      const { source, middle, sink } = splitGraph(graph);
      const nodes = [replaceStage(source, this.#createSource()), ...middle, replaceStage(sink, this.#createSink())];
      const session = resources.use(new Session(graph, { ...settings, output, seed, stopping: this.#closing.signal }));
      session.startThreads(nodes);
      await session.prepare(nodes);
      // The submitter's identity also covers its manifest, which a worker never reads.
      const changed = findIdentityDifferences(identity, { ...identity, ...session.identity });
      if (changed.length > 0) throw new RunError(`It differs from the submitting run in: ${changed.join(', ')}.`);
      await session.runNodes(nodes, async () => output);
    } catch (error) {
      this.#closing.abort();
      for (const { reject } of this.#pendingJobs.values()) reject(error);
      this.#pendingJobs.clear();
    }
  }

  #createSource() {
    const [queuedItems, itemQueued] = [this.#queuedItems, this.#itemQueued];
    return defineSource({
      summary: 'Emits the files received from the queue.',
      options: z.strictObject({}),
      output: scanFiles,
      async *run(_, { ending }) {
        for (; !ending.aborted; await itemQueued.wait(ending)) yield* queuedItems.splice(0);
      },
    });
  }

  #createSink() {
    return defineSink({
      summary: "Resolves each file's job with its rows.",
      options: z.strictObject({}),
      inputs: { input: tableRows },
      run: async ({ input }) => {
        for await (const items of groupByFile(input)) {
          const stagingDirectory = items[0]!.stagingDirectory!;
          this.#pendingJobs.get(stagingDirectory)?.resolve(items);
          this.#pendingJobs.delete(stagingDirectory);
        }
      },
    });
  }
}
