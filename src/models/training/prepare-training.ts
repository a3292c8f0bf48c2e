import type { SetupContext } from '../../graphs/stage.ts';
import type { Checkpoint } from '../../nn/training/checkpoint.ts';
import type { OptimizerSettings } from '../../nn/training/step.ts';
import type { LoopSettings } from '../../nn/training/training-loop.ts';
import { collectWeightSpecs, type Weights } from '../../nn/weights.ts';
import type { Device } from '../../tensor/device.ts';
import { isSameShape } from '../../tensor/program.ts';
import { UsageError } from '../../util/errors.ts';
import { buildNetwork, networkSchema, type NetworkConfig } from '../architectures/index.ts';
import { registerModel, type IdentifiedModel } from '../model-cache.ts';
import type { LossSettings } from '../tasks/task.ts';
import { findCheckpoint } from './find-checkpoint.ts';

const DEFAULT_NETWORK = 'compact-unet';
export const DEFAULT_LEARNING_RATES = { fromScratch: 0.003, fineTuning: 0.0007 };

/** model.json stores these in its provenance. */
export type TrainingSettings = LoopSettings & OptimizerSettings & LossSettings;

export interface TrainingOptions extends Omit<TrainingSettings, 'learningRate'> {
  network?: NetworkConfig;
  /** The directory of a model to fine-tune. */
  model?: string;
  learningRate?: number;
}

export interface TrainingSetup {
  networkConfig: NetworkConfig;
  settings: TrainingSettings;
  baseModel?: IdentifiedModel;
  /** The weights that start from the base model's values. */
  initialWeights: Weights;
  resumedCheckpoint?: Checkpoint;
  device: Device;
}

/** A model of the same network gives all weights. One of a single network initialises each part of a cascade. */
function selectInitialWeights({ network, targets, weights }: IdentifiedModel, config: NetworkConfig): Weights {
  if (JSON.stringify(config) === JSON.stringify(network)) return weights;
  const cascade = buildNetwork(config, targets);
  const partNames = Object.keys(cascade.parts);
  const copies: Weights = new Map(
    partNames.flatMap((part) => Array.from(weights, ([name, tensor]) => [`${part}/${name}`, tensor] as const)),
  );
  const specs = collectWeightSpecs(cascade).filter(({ name }) => copies.has(name));
  if (specs.length > 0 && specs.every(({ name, shape }) => isSameShape(shape, copies.get(name)!.shape)))
    return new Map(specs.map(({ name }) => [name, copies.get(name)!]));
  throw new UsageError(
    `The model to start from has its own network (${JSON.stringify(network)}). Leave "network" unset.`,
  );
}

/** Applies the defaults that depend on `options.model`, and loads the base model, the checkpoint and the device. */
export async function prepareTraining(
  { network, model, ...options }: TrainingOptions,
  context: SetupContext,
): Promise<TrainingSetup> {
  const baseModel = model === undefined ? undefined : await registerModel(model, context);
  const networkConfig = network ?? baseModel?.network ?? networkSchema.parse(DEFAULT_NETWORK);
  return {
    networkConfig,
    initialWeights: baseModel ? selectInitialWeights(baseModel, networkConfig) : new Map(),
    settings: {
      ...options,
      learningRate: options.learningRate ?? DEFAULT_LEARNING_RATES[baseModel ? 'fineTuning' : 'fromScratch'],
      keepStatistics: options.keepStatistics ?? baseModel !== undefined,
    },
    baseModel,
    resumedCheckpoint: await findCheckpoint(context),
    device: await context.device(),
  };
}
