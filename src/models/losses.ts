import type { Scalar, Tensor } from '@tensorflow/tfjs-core';
import type { NetworkOutput } from './network.ts';
import { DENSE_HEADS } from './tasks/dense-heads.ts';
import { PATCH_HEADS } from './tasks/patch-classes.ts';
import { sumHeadLosses, type LossSettings, type Task } from './tasks/task.ts';

const STANDARD_LOSS_NAME = 'standard';

/**
 * The sum of the losses of the heads in `output`, for plugins to build on. `labels` is [batch, height, width, 1] with
 * the bits of choroid/labels.ts, or for a patch classifier [batch], of class indices.
 */
export const standardLoss = (output: NetworkOutput, labels: Tensor, settings: LossSettings): Scalar =>
  // The copy omits the `choroid` that a cascade derives from `regions`, which is not enumerable.
  sumHeadLosses({ ...DENSE_HEADS, ...PATCH_HEADS }, { ...output }, labels, settings);

export interface Loss {
  summary: string;
  compute: typeof standardLoss;
}

export const defineLoss = (loss: Loss): Loss => loss;

const pluginLosses = new Map<string, Loss>();

export const listLossNames = (): string[] => [STANDARD_LOSS_NAME, ...pluginLosses.keys()];

export function addLosses(losses: Record<string, Loss>): void {
  for (const [name, loss] of Object.entries(losses)) {
    if (listLossNames().includes(name)) throw new Error(`a loss named "${name}" is already registered`);
    pluginLosses.set(name, loss);
  }
}

/** The plugin's loss that `settings.loss` names, or by default the sum of the losses of the heads of `task`. */
export function createLossFunction(task: Task, settings: LossSettings) {
  const { loss: name = STANDARD_LOSS_NAME } = settings;
  const pluginLoss =
    name === STANDARD_LOSS_NAME
      ? undefined
      : (output: NetworkOutput, labels: Tensor) => pluginLosses.get(name)!.compute(output, labels, settings);
  return (output: NetworkOutput, labels: Tensor): Scalar =>
    task.combineLosses?.(output, labels, settings, pluginLoss) ??
    pluginLoss?.(output, labels) ??
    sumHeadLosses(task.heads, output, labels, settings);
}
