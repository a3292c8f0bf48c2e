import path from 'node:path';
import { Observable } from 'rxjs';
import { z } from 'zod';
import { locateGraph, readGraphFile } from '../graphs/graph-file.ts';
import { runGraph, type RunSettings, type RunSummary } from '../graphs/run.ts';
import { GRAPH_FORMAT } from '../graphs/schema.ts';
import {
  anything,
  defineSink,
  type Catalog,
  type FailedItem,
  type Item,
  type Port,
  type RunEvent,
  type Stage,
  type ValueOf,
} from '../graphs/stage.ts';
import type { PluginModule } from '../plugins/load-plugin.ts';
import { CATALOG_URL, openGraph } from '../plugins/open-graph.ts';
import type { BuiltInStages, MixStageConfig, StageOutput, StageConfig, Stream } from './stage-types.ts';

export interface RunOptions extends Omit<RunSettings, 'catalogUrl' | 'stopping'> {
  /** On abort, the items in progress are finished and written, and the run ends with `stopped: true`. */
  signal?: AbortSignal;
}

/** An item that a stage emitted, or an input that failed in that stage or upstream of it. */
export type Result<T> = Item<T> | FailedItem;

export type PipelineEvent<T> = RunEvent | { kind: 'result'; result: Result<T> } | ({ kind: 'end' } & RunSummary);

type ItemConsumer = (items: AsyncIterable<Result<unknown>>) => Promise<void>;
type OutputObserver = { stream: Stream | string; consume: ItemConsumer };

const getStreamId = (stream: Stream | string) => (typeof stream === 'string' ? stream : stream.id);

function toStreamIds(from: unknown): unknown {
  if (Array.isArray(from)) return from.map(toStreamIds);
  if (typeof (from as Stream).id === 'string') return (from as Stream).id;
  return Object.fromEntries(Object.entries(from as object).map(([input, streams]) => [input, toStreamIds(streams)]));
}

/** Doubles the leading `$` of each string, which a graph file would otherwise read as a parameter reference. */
function escapeParameterReferences(value: unknown): unknown {
  if (typeof value === 'string') return value.replace(/^\$/, '$$$$');
  if (Array.isArray(value)) return value.map(escapeParameterReferences);
  if (Object.getPrototypeOf(value ?? 0) !== Object.prototype) return value;
  return Object.fromEntries(
    Object.entries(value as object).map(([key, member]) => [key, escapeParameterReferences(member)]),
  );
}

/** A graph that is built in code or read from a file. It can be run any number of times. */
export class Pipeline<Stages = BuiltInStages> {
  #file = path.resolve('pipeline');
  #document: { stages: unknown[] } = { format: GRAPH_FORMAT, stages: [] } as { stages: unknown[] };
  #values: Record<string, unknown> = {};
  readonly #plugins: string[] = [];
  readonly #inlineStages: Catalog = {};

  /** A graph file, or a shipped graph by its name, with values for its parameters. */
  static async load(pathOrName: string, values: Record<string, unknown> = {}): Promise<Pipeline> {
    const pipeline = new Pipeline();
    pipeline.#file = locateGraph(pathOrName);
    pipeline.#document = (await readGraphFile(pipeline.#file)) as { stages: unknown[] };
    pipeline.#values = values;
    return pipeline;
  }

  /**
   * Adds a plugin's stages, networks and losses. Pass `typeof import('./plugin.ts')` as `Module` to type-check its
   * stages.
   */
  use<Module extends PluginModule>(plugin: string | URL): Pipeline<Stages & NonNullable<Module['stages']>> {
    this.#plugins.push(String(plugin));
    return this as Pipeline<Stages & NonNullable<Module['stages']>>;
  }

  /**
   * Adds a stage by its name. A stage that is given as an object runs on this thread, since the pool cannot load it.
   */
  add<From extends Port>(type: 'mix', config: MixStageConfig<From>): Stream<From>;
  add<Type extends keyof Stages & string, From extends Port = Port>(
    type: Type,
    config: StageConfig<Stages[Type], From>,
  ): StageOutput<Stages[Type], From>;
  add<Inline extends Stage, From extends Port = Port>(
    stage: Inline,
    config: StageConfig<Inline, From>,
  ): StageOutput<Inline, From>;
  add(stage: string | Stage, { id, from, options, buffer }: StageConfig<Stage, Port>): unknown {
    const { stages } = this.#document;
    const type = typeof stage === 'string' ? stage : `inline-${stages.length}`;
    if (typeof stage !== 'string') this.#inlineStages[type] = async () => ({ default: { ...stage, thread: 'main' } });
    const isIdUsed = stages.some((entry) => Object(entry).id === type);
    id ??= isIdUsed ? `${type}-${stages.length}` : type;
    stages.push({ id, type, from: from && toStreamIds(from), options: escapeParameterReferences(options), buffer });
    return { id };
  }

  run(options: RunOptions = {}): Promise<RunSummary> {
    return this.#execute(options);
  }

  /**
   * Runs on subscription and stops on unsubscription. The items of `stream` (or of a stage id) become `result` events.
   */
  observe<P extends Port>(
    options: RunOptions = {},
    stream?: Stream<P> | string,
  ): Observable<PipelineEvent<ValueOf<P>>> {
    return new Observable((subscriber) => {
      const stop = new AbortController();
      const consume: ItemConsumer = async (items) => {
        for await (const result of items) subscriber.next({ kind: 'result', result: result as Result<ValueOf<P>> });
      };
      const report = (event: RunEvent) => {
        options.report?.(event);
        subscriber.next(event);
      };
      this.#execute({ ...options, report }, stop.signal, stream ? { stream, consume } : undefined).then(
        (summary) => {
          subscriber.next({ kind: 'end', ...summary });
          subscriber.complete();
        },
        (error) => subscriber.error(error),
      );
      return () => stop.abort();
    });
  }

  /**
   * Runs the graph and yields the items of `stream` (or of a stage id), with backpressure. Leaving the loop stops the
   * run.
   */
  async *results<P extends Port>(
    stream: Stream<P> | string,
    options: RunOptions = {},
  ): AsyncGenerator<Result<ValueOf<P>>, void> {
    const stop = new AbortController();
    const input = Promise.withResolvers<AsyncIterable<Result<unknown>>>();
    const consumed = Promise.withResolvers<void>();
    const consume: ItemConsumer = (items) => {
      input.resolve(items);
      return consumed.promise;
    };
    const runDone = this.#execute(options, stop.signal, { stream, consume });
    // The run can finish or fail without ever calling `consume`.
    const items = await Promise.race([input.promise, runDone.then(() => [])]);
    let isExhausted = false;
    try {
      yield* items as AsyncIterable<Result<ValueOf<P>>>;
      isExhausted = true;
    } finally {
      if (!isExhausted) stop.abort();
      consumed.resolve();
      await runDone;
    }
  }

  async #execute(
    { signal, ...settings }: RunOptions,
    stop?: AbortSignal,
    observer?: OutputObserver,
  ): Promise<RunSummary> {
    const inline = { ...this.#inlineStages };
    let document = this.#document;
    if (observer) {
      const sink = defineSink({
        summary: 'Passes items to the program that runs the graph.',
        options: z.strictObject({}),
        inputs: { input: anything },
        recordsFailures: true,
        run: ({ input }) => observer.consume(input),
      });
      inline.observer = async () => ({ default: { ...sink, identity: 'excluded' } });
      document = {
        ...document,
        stages: [...document.stages, { id: 'observer', type: 'observer', from: getStreamId(observer.stream) }],
      };
    }
    const graph = await openGraph(
      { document, file: this.#file, plugins: this.#plugins },
      { values: this.#values, inline },
    );
    const stopping = AbortSignal.any([signal, stop].filter((source) => source !== undefined));
    return runGraph(graph, { ...settings, catalogUrl: CATALOG_URL, stopping });
  }
}
