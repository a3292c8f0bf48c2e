import * as tf from '@tensorflow/tfjs-core';
import type { StoredTensor } from '../formats/safetensors.ts';
import { countElements } from '../tensor/program.ts';
import { traceProgram } from '../tensor/trace.ts';
import { RunError } from '../util/errors.ts';
import type { Random } from '../util/random.ts';
import type { Module } from './module.ts';
import { Scope, type WeightSpec } from './scope.ts';

export type Weights = Map<string, StoredTensor>;

/** The weights that `module` requests, in the order of the requests. */
export function collectWeightSpecs(module: Module): WeightSpec[] {
  const specs = new Map<string, WeightSpec>();
  const getWeight = (spec: WeightSpec) => {
    if (specs.has(spec.name))
      throw new RunError(`The network has two weights named ${spec.name}. Give each layer its own scope.`);
    specs.set(spec.name, spec);
    return tf.fill([...spec.shape], 0);
  };
  const { height, width } = module.minInputSize;
  traceProgram({ feeds: [{ shape: [1, height, width, 1], type: 'float32' }] }, ([image]) => {
    module.forward(new Scope({ get: getWeight, update() {} }), image as tf.Tensor4D);
    return { results: [] };
  });
  return [...specs.values()];
}

export const countParameters = (specs: WeightSpec[]): number =>
  specs.reduce((count, { shape, trainable }) => count + (trainable ? countElements(shape) : 0), 0);

function createInitialValues({ shape, initial }: WeightSpec, random: Random): Float32Array {
  const values = new Float32Array(countElements(shape));
  if (typeof initial === 'number') return values.fill(initial);
  const limit = Math.sqrt((initial === 'he' ? 6 : 3) / countElements(shape.slice(0, -1)));
  return values.map(() => random.within(limit));
}

export const initializeWeights = (specs: WeightSpec[], random: Random): Weights =>
  new Map(
    specs.map((spec) => [spec.name, { shape: spec.shape, values: createInitialValues(spec, random.at(spec.name)) }]),
  );

/** The values in the order of `specs`. */
export const getWeightValues = (specs: WeightSpec[], weights: Weights): Float32Array[] =>
  specs.map(({ name }) => weights.get(name)!.values);

/** The name of the first tensor that contains NaN or Infinity. */
export const findNonFiniteTensor = (weights: Weights): string | undefined =>
  weights
    .entries()
    .find(([, { values }]) => values.includes(NaN) || values.includes(Infinity) || values.includes(-Infinity))?.[0];
