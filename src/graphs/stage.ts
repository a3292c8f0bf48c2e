import type { z } from 'zod';
import type { Random } from '../util/random.ts';
import type { Device } from '../tensor/device.ts';
import type { ResourceKey } from './resources.ts';
import type { Profile } from './runtime/profile.ts';
import type { ItemHeader, Failure, ItemContext, Outcome } from '../workers/task.ts';

/** An item type. Two stages can be connected if their ports have the same name. */
export interface Port<T = unknown, Name extends string = string> {
  name: Name;
  /** The stream carries a single item, so its consumers cannot block each other. */
  single?: boolean;
  /** Validates the values that a plugin's stage emits. */
  schema?: z.ZodType;
  /** Never set: a phantom field for the item's type. */
  item?: T;
}

/** Declares an item type. Values that a plugin's stage emits are validated against `schema`. */
export const definePort = <const Name extends string, Schema extends z.ZodType>(
  name: Name,
  schema: Schema,
): Port<z.output<Schema>, Name> => ({ name, schema });

/** Accepts any item type. As an output, it resolves to the type of the stage's input. */
export const anything: Port<unknown, 'anything'> = { name: 'anything' };

/** Values are plain data, and must not be mutated after a stage has emitted them. */
export interface Item<T> extends ItemHeader {
  value: T;
}

export interface FailedItem extends ItemHeader {
  failure: Failure;
}

export type RunEvent =
  | { kind: 'message'; text: string }
  /** The number of items that a stage will emit. The latest is the default `total` of progress events. */
  | { kind: 'total'; total: number }
  | { kind: 'progress'; done: number; total?: number; unit: string; details?: string }
  /** An input's outcome is on disk. */
  | { kind: 'file'; source: string; status: 'done' | 'failed' | 'skipped'; reason?: string }
  /** The current counts of an endless run. */
  | { kind: 'status'; done: number; waiting: number; failed: number; skipped: number }
  /** Reported at the end of a run with the `profile` setting. */
  | ({ kind: 'profile' } & Profile);

export interface SetupContext {
  /** The output directory. It may not exist yet. */
  output: string;
  resume: boolean;
  overwrite: boolean;
  /**
   * Adds external state, such as a file's contents, to the named component of the run identity. `previousIdentity` is
   * for the bundled model: the identity that the same name had in release 0.1.0.
   */
  identify(component: string, identity: string, previousIdentity?: string): void;
  /** Registers a file or directory that the run reads, so that --overwrite never deletes it. */
  protect(path: string): void;
  /** Sets `startPosition`, from which the stage that assigns item positions starts. */
  resumeAt(position: number): void;
  /** The run's device or, with `cpu`, a CPU engine whatever the run's engine is. */
  device(options?: { cpu?: boolean }): Promise<Device>;
  /** Returns the run's single instance of a class, for state that several stages use while they prepare. */
  shared<T>(stateClass: new () => T): T;
  /** Registers a resource for `StreamContext.inject`. If it is disposable, it is disposed after all work has ended. */
  provide<T>(key: ResourceKey<T>, create: (context: StreamContext) => T | Promise<T>): void;
}

export interface StreamContext {
  seed: number;
  random: Random;
  /** Aborted when the run must drain: finish and save the work in progress, and start no more. */
  stopping: AbortSignal;
  /** Aborted with `stopping`, and when the run has failed. Use it to cancel waits for external events. */
  ending: AbortSignal;
  startPosition: number;
  /** A digest of each component of the run identity. */
  identity: Record<string, string>;
  /** Call before the first write, and only when there is something to write. Returns the output directory. */
  claimOutput(): Promise<string>;
  /** Returns the run's single instance of a resource, or undefined if no stage provides it. */
  inject<T>(key: ResourceKey<T>): Promise<T | undefined>;
  report(event: RunEvent): void;
  /** Overrides the runtime's count of failed inputs. */
  setFailures(count: number): void;
}

type Ports = Record<string, Port>;
export type ValueOf<P> = P extends Port<infer T> ? T : never;
type Sequence<T> = Iterable<T> | AsyncIterable<T>;
/** With `including-dropped`, an item that an upstream stage dropped also arrives, as a failure with `isSkipped`. */
type FailurePolicy = boolean | 'including-dropped';
type Streams<Inputs, Records> = {
  [Name in keyof Inputs]: AsyncIterable<Item<ValueOf<Inputs[Name]>> | (Records extends false ? never : FailedItem)>;
};

interface Spec<Options extends z.ZodType, Settings> {
  summary: string;
  options: Options;
  /** Options to show in the help, for a stage with required options. */
  example?: NoInfer<z.input<Options>>;
  /** The files and directories that the stage writes directly inside the output directory. */
  writes?: string[];
  /**
   * Marks a source that emits only inputs with no results in the output directory. Such a run is never recorded as
   * finished, and the source is excluded from the run identity. An `endless` source waits for more input, so stopping
   * it counts as normal completion.
   */
  incremental?: 'finite' | 'endless';
  /**
   * The stage's part in the run identity, which by default is its options as written. A function returns the options to
   * use instead, so that equivalent graphs have one identity. `excluded` is for a stage that affects no result.
   */
  identity?: 'excluded' | ((rawOptions: unknown, nodes: { type: string; rawOptions: unknown }[]) => unknown);
  /**
   * Lets an incremental run continue in an output directory of the previous bundled model. It is called with the
   * directory locked, before the run record is replaced, and so again after a kill. Returns a message for the user.
   */
  upgradeOutput?(directory: string): Promise<string>;
  /** Open the device before any stage prepares, which reduces startup time. */
  startsDevice?: boolean;
  /**
   * Runs once, on the main thread, before the first item. `run` receives its result instead of the options; for a pool
   * stage the result must be plain data.
   */
  prepare?(options: z.output<Options>, context: SetupContext): Settings | Promise<Settings>;
}

interface ItemSpec<Options extends z.ZodType, Settings> extends Spec<Options, Settings> {
  /** `main` is for a stage that only awaits I/O or the device. The default is `pool`. */
  thread?: 'pool' | 'main';
  /** The result depends on `context.random`, so it may not be cached. */
  random?: boolean;
}

/** The functions that a stage of kind `scatter` has in addition to `run`. */
export interface Scatter {
  split(value: never): unknown[];
  runPart(part: never, settings: never, context: ItemContext): unknown;
  merge(value: never, outcomes: never[]): unknown;
}

/** The runtime's view of a stage. The type parameters allow graphs built in TypeScript to be type-checked. */
export interface Stage<
  Inputs extends Ports = Ports,
  Output extends Port | undefined = Port | undefined,
  Options = unknown,
> extends ItemSpec<z.ZodType, unknown> {
  kind: 'source' | 'map' | 'scatter' | 'join' | 'expand' | 'stream' | 'sink';
  inputs: Inputs;
  output: Output;
  recordsFailures?: FailurePolicy;
  /** The stage has one input for each key of its `from`, all of the same type. */
  anyInputs?: boolean;
  /** The result of the fused chain that ends with this stage is cached, up to its `megabytes` option. */
  caches?: boolean;
  /** The file of the plugin that declares the stage. */
  plugin?: string;
  /** Never set: a phantom field for the input type of the options. */
  accepts?: Options;
  run(...args: never[]): unknown;
}

/** Whether the stage emits exactly one result, failure or skip marker for each input item. */
export const isPerItemStage = ({ kind }: Stage): boolean => kind === 'map' || kind === 'scatter' || kind === 'join';

export const isScatterStage = (stage: Stage): stage is Stage & Scatter => stage.kind === 'scatter';

/** Maps each stage type to a function that imports it, so that a thread loads only the stages that it runs. */
export type Catalog = Record<string, () => Promise<{ default: Stage }>>;

type NoInputs = Record<never, never>;
type Result<Out> = NoInfer<ValueOf<Out> | undefined | Promise<ValueOf<Out> | undefined>>;

/** Produces items. The next item is requested only when the stage's credit window has capacity. */
export const defineSource = <Out extends Port, Options extends z.ZodType, Settings = z.output<Options>>(
  spec: Spec<Options, Settings> & {
    output: Out;
    run(settings: Settings, context: StreamContext): Sequence<Item<NoInfer<ValueOf<Out>>>>;
  },
): Stage<NoInputs, Out, z.input<Options>> => ({ ...spec, kind: 'source', inputs: {} });

/** Maps each item to one item, or drops it by returning undefined. Items run in parallel and are emitted in order. */
export const defineMap = <In extends Port, Out extends Port, Options extends z.ZodType, Settings = z.output<Options>>(
  spec: ItemSpec<Options, Settings> &
    Pick<Stage, 'caches'> & {
      input: In;
      output: Out;
      run(value: ValueOf<In>, settings: Settings, context: ItemContext): Result<Out>;
    },
): Stage<{ input: In }, Out, z.input<Options>> => ({ ...spec, kind: 'map', inputs: { input: spec.input } });

/**
 * A map whose work on one item is spread over the pool. `split` lists the item's parts, `runPart` processes each as its
 * own task, `merge` combines their outcomes, and `run` finishes the item. `split` and `merge` run on the main thread.
 */
export const defineScatter = <
  In extends Port,
  Out extends Port,
  Options extends z.ZodType,
  Settings,
  Part,
  PartResult,
  Merged,
>(
  spec: Spec<Options, Settings> & {
    input: In;
    output: Out;
    split(value: ValueOf<In>): Part[];
    runPart(part: Part, settings: Settings, context: ItemContext): PartResult | Promise<PartResult>;
    merge(value: ValueOf<In>, outcomes: Outcome<PartResult>[]): Merged;
    run(merged: Merged, settings: Settings, context: ItemContext): Result<Out>;
  },
): Stage<{ input: In }, Out, z.input<Options>> => ({ ...spec, kind: 'scatter', inputs: { input: spec.input } });

/** A map over several branches of one stream. It sees an item only if no branch dropped it. */
export const defineJoin = <
  Inputs extends Ports,
  Out extends Port,
  Options extends z.ZodType,
  Settings = z.output<Options>,
>(
  spec: ItemSpec<Options, Settings> & {
    inputs: Inputs;
    output: Out;
    run(
      values: { [Name in keyof Inputs]: ValueOf<Inputs[Name]> },
      settings: Settings,
      context: ItemContext,
    ): Result<Out>;
  },
): Stage<Inputs, Out, z.input<Options>> => ({ ...spec, kind: 'join' });

/** Maps each item to any number of items, lazily. */
export const defineExpand = <
  In extends Port,
  Out extends Port,
  Options extends z.ZodType,
  Settings = z.output<Options>,
>(
  spec: Spec<Options, Settings> & {
    input: In;
    output: Out;
    run(item: Item<ValueOf<In>>, settings: Settings, context: StreamContext): Sequence<Item<NoInfer<ValueOf<Out>>>>;
  },
): Stage<{ input: In }, Out, z.input<Options>> => ({ ...spec, kind: 'expand', inputs: { input: spec.input } });

/** A stateful stage that pulls from its inputs. Items that it retains are not bounded by any credit window. */
export const defineStream = <
  Inputs extends Ports,
  Out extends Port,
  Options extends z.ZodType,
  Settings = z.output<Options>,
  Records extends FailurePolicy = false,
>(
  spec: Spec<Options, Settings> &
    Pick<Stage, 'anyInputs'> & {
      inputs: Inputs;
      output: Out;
      recordsFailures?: Records;
      run(
        inputs: Streams<Inputs, Records>,
        settings: Settings,
        context: StreamContext,
      ): AsyncIterable<NoInfer<Item<ValueOf<Out>> | (Records extends false ? never : FailedItem)>>;
    },
): Stage<Inputs, Out, z.input<Options>> => ({ ...spec, kind: 'stream' });

/** Ends a branch. A failed item stops the run when it reaches a sink or a stream, unless that `recordsFailures`. */
export const defineSink = <
  Inputs extends Ports,
  Options extends z.ZodType,
  Settings = z.output<Options>,
  Records extends FailurePolicy = false,
>(
  spec: Spec<Options, Settings> & {
    inputs: Inputs;
    recordsFailures?: Records;
    run(inputs: Streams<Inputs, Records>, settings: Settings, context: StreamContext): Promise<void>;
  },
): Stage<Inputs, undefined, z.input<Options>> => ({ ...spec, kind: 'sink', output: undefined });
