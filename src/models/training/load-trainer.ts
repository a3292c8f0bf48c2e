import type { OptimizerSettings } from '../../nn/training/step.ts';
import { getBatchShape, Trainer, type ImageBatch } from '../../nn/training/trainer.ts';
import type { Weights } from '../../nn/weights.ts';
import type { DisposableEngine } from '../../tensor/engine.ts';
import { RunError } from '../../util/errors.ts';
import { createLossFunction } from '../losses.ts';
import type { ResolvedNetwork } from '../network.ts';
import type { LossSettings } from '../tasks/task.ts';

/** Checks that `network` can train on `firstBatch`, and compiles its training step for batches of that shape. */
export async function loadTrainer(
  engine: DisposableEngine,
  network: ResolvedNetwork,
  settings: OptimizerSettings & LossSettings,
  state: Weights,
  firstBatch: ImageBatch,
): Promise<Trainer> {
  const { task, multiple } = network;
  const { width, height } = firstBatch;
  if (width % multiple !== 0 || height % multiple !== 0) {
    throw new RunError(
      `Patches are ${width} x ${height}, and this network needs multiples of ${multiple}. Change their size.`,
    );
  }
  task.assertValidBatch(firstBatch);
  const objective = {
    module: network,
    getLabelShape: task.getLabelShape,
    computeLoss: createLossFunction(task, settings),
  };
  return Trainer.load(engine, objective, settings, state, getBatchShape(firstBatch));
}
