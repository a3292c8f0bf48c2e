import { availableParallelism } from 'node:os';
import path from 'node:path';
import { lastValueFrom } from 'rxjs';
import { computeDigest, computeDigests } from '../util/digest.ts';
import { BUNDLED_MODEL, PREVIOUS_BUNDLED_MODEL } from '../util/installation.ts';
import { Random } from '../util/random.ts';
import { chooseDevice } from '../tensor/choose-device.ts';
import type { Device } from '../tensor/device.ts';
import type { EngineName } from '../tensor/engine.ts';
import { Pool } from '../workers/pool.ts';
import type { Graph, GraphNode } from './graph.ts';
import { planGraph, runsInPool } from './plan.ts';
import { ResourceRegistry } from './resources.ts';
import { connectUnits } from './runtime/connect.ts';
import type { StageCall } from './runtime/generators.ts';
import { buildProfile, UnitProfiler } from './runtime/unit-profiler.ts';
import type { RunEvent, SetupContext, StreamContext } from './stage.ts';

export interface RunSettings {
  /** The module from which the pool loads the graph's stages. */
  catalogUrl: string;
  output?: string;
  engine?: EngineName | 'auto';
  workers?: number;
  seed?: number;
  resume?: boolean;
  overwrite?: boolean;
  /** Report a profile event at the end of the run. */
  profile?: boolean;
  /** Aborting it drains the run. */
  stopping?: AbortSignal;
  report?(event: RunEvent): void;
}

const MAX_DEFAULT_WORKERS = 16;

/** Reserves two cores for the device thread and the main thread, if at least two workers remain. */
export const getDefaultWorkerCount = (): number =>
  Math.min(MAX_DEFAULT_WORKERS, Math.max(availableParallelism() - 2, Math.min(availableParallelism(), 2)));

/**
 * Both shipped models enter the identity under one name, and the digest of the weights distinguishes them. A run that
 * release 0.1.0 started with `bundled` can therefore continue with `bundled-0.1`.
 */
const normalizeModelNames = (values: Record<string, unknown>): Record<string, unknown> =>
  JSON.parse(JSON.stringify(values, (_, value) => (value === PREVIOUS_BUNDLED_MODEL ? BUNDLED_MODEL : value)));

function computeIdentity(
  { nodes, parameters, incidentalParameters, plugins }: Graph,
  seed: number,
): Record<string, string> {
  const stages = nodes
    .filter(({ enabled, stage }) => enabled && !stage.incremental && stage.identity !== 'excluded')
    .map(({ id, type, from, rawOptions, stage: { identity } }) => [
      id,
      type,
      from,
      typeof identity === 'function' ? identity(rawOptions, nodes) : rawOptions,
    ]);
  const identifyingParameters = Object.entries(parameters).filter(([name]) => !incidentalParameters.includes(name));
  return computeDigests(
    normalizeModelNames({
      ...Object.fromEntries(identifyingParameters),
      seed,
      graph: stages,
      plugins: Object.values(plugins),
    }),
  );
}

/** Owns the threads, the device and the prepared stages of one run. The caller locks the output directory. */
export class Session implements AsyncDisposable {
  /** The run identity: a digest of each component, by name. It is complete once the stages are prepared. */
  readonly identity: Record<string, string>;
  /** The identity that the same run had in release 0.1.0, in which `bundled` selected another model. */
  readonly previousIdentity: Record<string, string>;
  /** The absolute paths that the run reads. */
  readonly inputs: string[] = [];
  readonly #settings: Required<RunSettings>;
  readonly #preparedSettings = new Map<GraphNode, unknown>();
  readonly #sharedState = new Map<unknown, unknown>();
  readonly #resources = new ResourceRegistry<StreamContext>();
  readonly #pendingWork = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();
  #pool: Pool | undefined;
  #device: Promise<Device> | undefined;
  #cpuDevice: Promise<Device> | undefined;
  #startPosition = 0;

  constructor(graph: Graph, settings: RunSettings) {
    const { catalogUrl, engine = 'auto', workers = getDefaultWorkerCount(), seed = 0, profile = false } = settings;
    const { resume = false, overwrite = false, stopping = new AbortController().signal, report = () => {} } = settings;
    const output = path.resolve(settings.output ?? '.');
    this.#settings = { catalogUrl, output, engine, workers, seed, resume, overwrite, profile, stopping, report };
    this.identity = computeIdentity(graph, seed);
    this.previousIdentity = { ...this.identity };
  }

  /** Call it first, so that the threads start while the stages prepare. */
  startThreads(nodes: GraphNode[]): void {
    const { workers, catalogUrl } = this.#settings;
    const poolNodes = nodes.filter(runsInPool);
    const types = poolNodes.filter(({ stage }) => !stage.plugin).map(({ type }) => type);
    if (poolNodes.length > 0) this.#pool = new Pool(workers, { catalogUrl, types });
    // The stage that calls `device()` receives any rejection.
    if (nodes.some(({ enabled, stage }) => enabled && stage.startsDevice)) this.#openDevice().catch(() => {});
  }

  /** Remote nodes are prepared only to compute the run identity, so they open no GPU. */
  async prepare(nodes: GraphNode[], { isRemote = false } = {}): Promise<void> {
    const { output, resume, overwrite } = this.#settings;
    const setup: SetupContext = {
      output,
      resume,
      overwrite,
      identify: (component, value, previousValue = value) => {
        this.identity[component] = computeDigest(this.identity[component] ?? '', value);
        this.previousIdentity[component] = computeDigest(this.previousIdentity[component] ?? '', previousValue);
      },
      protect: (input) => this.inputs.push(path.resolve(input)),
      resumeAt: (position) => (this.#startPosition = position),
      device: ({ cpu } = {}) =>
        cpu || isRemote ? (this.#cpuDevice ??= chooseDevice('onnx', () => {})) : this.#openDevice(),
      shared: <T>(State: new () => T) => this.#sharedState.getOrInsertComputed(State, () => new State()) as T,
      provide: (key, create) => this.#resources.provide(key, create),
    };
    for (const node of nodes.filter(({ enabled }) => enabled)) {
      this.#preparedSettings.set(
        node,
        node.stage.prepare ? await node.stage.prepare(node.options, setup) : node.options,
      );
    }
  }

  /** Runs the nodes until every sink has finished. Returns how many items failed. */
  async runNodes(nodes: GraphNode[], claimOutput: () => Promise<string>): Promise<number> {
    const { seed, workers, stopping, report } = this.#settings;
    const failedKeys = new Set<string>();
    let failures: number | undefined;
    const context: StreamContext = {
      seed,
      random: new Random(seed),
      stopping,
      ending: AbortSignal.any([stopping, this.#closing.signal]),
      startPosition: this.#startPosition,
      identity: this.identity,
      claimOutput,
      inject: (key) => this.#resources.inject(key, context),
      report,
      setFailures: (count: number) => (failures = count),
    };
    const createStageCall = (node: GraphNode): StageCall => ({
      node,
      settings: this.#preparedSettings.get(node),
      context: { ...context, random: new Random(seed, node.id) },
      onFailure: ({ key }) => failedKeys.add(key),
    });
    const trackWork = (work: Promise<unknown>) => {
      const untrackWork = () => this.#pendingWork.delete(work);
      this.#pendingWork.add(work);
      work.then(untrackWork, untrackWork);
    };
    const runInPool: Pool['run'] = (task) => this.#pool!.run(task);
    const units = planGraph(nodes, workers);
    const profilers = new Map(this.#settings.profile ? units.map((unit) => [unit, new UnitProfiler(unit)]) : []);
    const streams = connectUnits(units, {
      seed,
      createStageCall,
      runInPool,
      claimOutput,
      closing: this.#closing.signal,
      trackWork,
      profilers,
    });
    await lastValueFrom(streams, { defaultValue: undefined });
    if (profilers.size > 0) report({ kind: 'profile', ...buildProfile([...profilers.values()], workers) });
    return failures ?? failedKeys.size;
  }

  /** Waits for tracked work, then closes the pool, the device and the resources. */
  async [Symbol.asyncDispose](): Promise<void> {
    await using _resources = this.#resources;
    this.#closing.abort();
    while (this.#pendingWork.size > 0) await Promise.allSettled(this.#pendingWork);
    const devices = await Promise.all([this.#device, this.#cpuDevice].map((device) => device?.catch(() => undefined)));
    await Promise.all([this.#pool?.close(), ...devices.map((device) => device?.close())]);
  }

  #openDevice(): Promise<Device> {
    const { engine, report } = this.#settings;
    return (this.#device ??= chooseDevice(engine, (text) => report({ kind: 'message', text })));
  }
}
