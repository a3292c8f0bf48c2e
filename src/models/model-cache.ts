import path from 'node:path';
import type { SetupContext } from '../graphs/stage.ts';
import { BUNDLED_MODEL, resolveModelDirectory } from '../util/installation.ts';
import { computeModelIdentity, MODEL_FILES, readModel, type Model } from './model.ts';
import { formatModelName, RunModels } from './run-models.ts';

/** `computeModelIdentity` of the model that `bundled` selected in release 0.1.0. */
export const PREVIOUS_BUNDLED_IDENTITY = '357cecbed5a2c032a0d1a6c30dee93faaf2f454c4f08e33a5485e24bd1b9a65b';

export type IdentifiedModel = Model & { identity: string };

/** A run reads each model once, so that all of its stages use the same weights even if the files change. */
class ModelCache {
  readonly modelsByDirectory = new Map<string, IdentifiedModel>();

  async close(): Promise<void> {
    this.modelsByDirectory.clear();
  }
}

export async function readModelOnce(directory: string, { shared }: SetupContext): Promise<IdentifiedModel> {
  const { modelsByDirectory } = shared(ModelCache);
  if (!modelsByDirectory.has(directory)) {
    const model = await readModel(directory);
    modelsByDirectory.set(directory, { ...model, identity: computeModelIdentity(model) });
  }
  return modelsByDirectory.get(directory)!;
}

/** Reads a model, adds it to the run's identity, and protects its weights from --overwrite. */
export async function registerModel(directory: string, context: SetupContext): Promise<IdentifiedModel> {
  const model = await readModelOnce(directory, context);
  context.identify(
    'model weights',
    model.identity,
    directory === BUNDLED_MODEL ? PREVIOUS_BUNDLED_IDENTITY : undefined,
  );
  context.shared(RunModels).names.push(formatModelName(model));
  context.protect(path.join(resolveModelDirectory(directory), MODEL_FILES.weights));
  return model;
}
