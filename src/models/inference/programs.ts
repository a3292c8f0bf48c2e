import * as tf from '@tensorflow/tfjs-core';
import { LRUCache } from 'lru-cache';
import { Scope, type WeightSpec } from '../../nn/scope.ts';
import { collectWeightSpecs, getWeightValues, type Weights } from '../../nn/weights.ts';
import type { Engine, LoadedProgram } from '../../tensor/engine.ts';
import type { HostType, Program, Shape } from '../../tensor/program.ts';
import { traceProgram } from '../../tensor/trace.ts';
import { resolvePart, type ResolvedNetwork } from '../network.ts';
import type { NetworkRunner } from '../tasks/task.ts';

const MAX_CACHED_PROGRAMS = 8;

/** Traces image bytes of `shape` to the task's decoded results: as floats from 0 to 1, or as bytes from 0 to 255. */
export function traceInference(
  network: ResolvedNetwork,
  specs: WeightSpec[],
  shape: Shape,
  resultType: HostType = 'uint8',
): Program {
  const { task } = network;
  return traceProgram(
    { state: specs.map((spec) => spec.shape), feeds: [{ shape, type: 'uint8' }], resultType },
    ([bytes], state) => {
      const weights = new Map(specs.map(({ name }, index) => [name, state[index]!]));
      const scope = new Scope({ get: ({ name }) => weights.get(name)!, update() {} });
      const images = tf.div<tf.Tensor4D>(bytes!, 255);
      const results = task.decode(network.forward(scope, task.prepareInput?.(images) ?? images));
      return { results: resultType === 'uint8' ? results.map((result) => tf.add(tf.mul(result, 255), 0.5)) : results };
    },
  );
}

/** A network with fixed weights on a device. It compiles a program for each input shape on first use. */
export class InferencePrograms implements NetworkRunner, AsyncDisposable {
  readonly prefersLargeBatches: boolean;
  readonly #programs: LRUCache<string, Promise<LoadedProgram>, Shape>;
  readonly #pendingUnloads = new Set<Promise<unknown>>();

  readonly #parts: Map<string, InferencePrograms>;

  constructor(engine: Engine, network: ResolvedNetwork, weights: Weights) {
    this.#parts = new Map(
      Object.keys(network.parts).map((name) => [
        name,
        new InferencePrograms(engine, resolvePart(network, name), weights),
      ]),
    );
    const specs = collectWeightSpecs(network);
    this.prefersLargeBatches = engine.prefersLargeBatches ?? false;
    this.#programs = new LRUCache({
      max: MAX_CACHED_PROGRAMS,
      memoMethod: (_key, _staleValue, { context: shape }) =>
        engine.load(traceInference(network, specs, shape), getWeightValues(specs, weights)),
      dispose: (loading) => this.#unloadProgram(loading),
    });
  }

  run(images: Uint8Array, shape: Shape): Promise<Uint8Array[]> {
    return this.#programs
      .memo(shape.join(), { context: shape })
      .then((program) => program.run([images]) as Promise<Uint8Array[]>);
  }

  getPart(name: string): NetworkRunner {
    return this.#parts.get(name)!;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#programs.clear();
    await Promise.all([...this.#pendingUnloads, ...this.#parts.values().map((part) => part[Symbol.asyncDispose]())]);
  }

  /** Runs that await `loading` are queued before the unload, and they report any error of the load or the device. */
  #unloadProgram(loading: Promise<LoadedProgram>): void {
    const unloading: Promise<unknown> = loading
      .then((program) => program.unload())
      .catch(() => {})
      .then(() => this.#pendingUnloads.delete(unloading));
    this.#pendingUnloads.add(unloading);
  }
}
