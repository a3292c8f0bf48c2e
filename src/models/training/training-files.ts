import path from 'node:path';
import { formatCsv } from '../../formats/csv.ts';
import { computeLearningRate, type Schedule } from '../../nn/schedules.ts';
import { CHECKPOINT_FILE, findBestValidation, writeCheckpoint, type Checkpoint } from '../../nn/training/checkpoint.ts';
import type { Weights } from '../../nn/weights.ts';
import { writeFileAtomic } from '../../util/atomic-write.ts';
import { MODEL_FILES, writeModel, type Model } from '../model.ts';

const HISTORY_FILE = 'history.csv';
const LAST_MODEL_DIRECTORY = 'last';

export const TRAINING_FILES = [...Object.values(MODEL_FILES), HISTORY_FILE, CHECKPOINT_FILE, LAST_MODEL_DIRECTORY];

function formatHistory({ losses, validations }: Checkpoint, schedule: Schedule): string {
  const scores = new Map(validations.map((validation) => [validation.step, validation.score]));
  const rows = losses.map((loss, index) => {
    const step = index + 1;
    return { step, loss, learning_rate: computeLearningRate(schedule, step), validation_score: scores.get(step) };
  });
  return formatCsv(['step', 'loss', 'learning_rate', 'validation_score'], rows);
}

/** Writes the checkpoint first, and then the files derived from it: the best model, the last model and the history. */
export async function writeTrainingFiles(
  directory: string,
  checkpoint: Checkpoint,
  model: Model,
  schedule: Schedule,
): Promise<void> {
  const createModelAtStep = (weights: Weights, step: number): Model => {
    const validationScore = checkpoint.validations.find((validation) => validation.step === step)?.score;
    return { ...model, weights, provenance: { ...model.provenance, step, validationScore } };
  };
  const lastModel = createModelAtStep(model.weights, checkpoint.losses.length);
  const best = findBestValidation(checkpoint);
  await writeCheckpoint(path.join(directory, CHECKPOINT_FILE), checkpoint);
  await writeModel(directory, best ? createModelAtStep(checkpoint.best, best.step) : lastModel);
  await writeModel(path.join(directory, LAST_MODEL_DIRECTORY), lastModel);
  await writeFileAtomic(path.join(directory, HISTORY_FILE), formatHistory(checkpoint, schedule));
}
