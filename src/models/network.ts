import type { Tensor4D } from '@tensorflow/tfjs-core';
import type { z } from 'zod';
import type { Target } from '../choroid/labels.ts';
import type { PreprocessingStep } from '../choroid/preprocessing-step.ts';
import type { Module } from '../nn/module.ts';
import type { Scope } from '../nn/scope.ts';
import type { DenseLogits } from './tasks/dense-heads.ts';
import { createDenseTask } from './tasks/dense-maps.ts';
import type { HeadLogits, Task } from './tasks/task.ts';

/** Logits by head name. The network's task defines the heads; those of the default task have specific types. */
export type NetworkOutput = DenseLogits & HeadLogits;

/** A network with its options fixed. */
export interface Network {
  /** What it predicts. */
  targets: readonly Target[];
  /** The height and width of its input must be multiples of this. */
  multiple: number;
  /** The kind of its output. The default is a dense probability map for each target. */
  task?: Task;
  /** Named networks that inference runs separately. They share its weights, and `forward` trains them together. */
  parts?: Record<string, Pick<Network, 'forward' | 'multiple'> & Pick<Task, 'decode'>>;
  /** `image` is [batch, height, width, 1], from 0 to 1. */
  forward(scope: Scope, image: Tensor4D): NetworkOutput;
}

/** A network with its defaults applied. */
export type ResolvedNetwork = Required<Network> & Module<NetworkOutput>;

export function resolveNetwork(network: Network): ResolvedNetwork {
  const { targets, multiple, task = createDenseTask(network), parts = {} } = network;
  return {
    targets,
    multiple,
    task,
    parts,
    minInputSize: task.minInputSize ?? task.inputSize ?? { width: multiple, height: multiple },
    forward: (scope, image) => network.forward(scope, image),
  };
}

/** The part of `network` that is called `name`, as a network of its own. */
export function resolvePart({ targets, parts }: ResolvedNetwork, name: string): ResolvedNetwork {
  const { forward, multiple, decode } = parts[name]!;
  return resolveNetwork({ targets, multiple, forward, task: { ...createDenseTask({ targets, multiple }), decode } });
}

export interface Architecture<Options extends z.ZodObject = z.ZodObject> {
  summary: string;
  /** Has the architecture's `name` as a literal, and a default for every other option. */
  options: Options;
  /** The steps that its input must have passed, with their default options. */
  preprocessing?: PreprocessingStep[];
  /** `labelledTargets` are the targets that the data set has labels for. The network may predict a subset. */
  build(options: z.output<Options>, labelledTargets: readonly Target[]): Network;
}

export const defineNetwork = <Options extends z.ZodObject>(architecture: Architecture<Options>) => architecture;
