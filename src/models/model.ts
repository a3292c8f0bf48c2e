import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import path from 'node:path';
import { z } from 'zod';
import { TARGETS } from '../choroid/labels.ts';
import { preprocessingSchema } from '../choroid/preprocessing.ts';
import { readJson, writeJson } from '../formats/json.ts';
import { encodeSafetensors, readSafetensors, writeSafetensors } from '../formats/safetensors.ts';
import { collectWeightSpecs, findNonFiniteTensor, type Weights } from '../nn/weights.ts';
import { isSameShape } from '../tensor/program.ts';
import { computeDigest } from '../util/digest.ts';
import { getErrorMessage, RunError, UsageError } from '../util/errors.ts';
import { resolveModelDirectory } from '../util/installation.ts';
import { buildNetwork, isKnownNetwork, networkSchema } from './architectures/index.ts';

export const MODEL_FILES = { description: 'model.json', weights: 'weights.safetensors' } as const;
const MODEL_FORMAT = 1;

const descriptionSchema = z.object({
  network: networkSchema,
  targets: z.array(z.enum(TARGETS)).min(1),
  preprocessing: preprocessingSchema,
  provenance: z.record(z.string(), z.unknown()),
});

export type Model = z.output<typeof descriptionSchema> & { weights: Weights };

/** A digest of everything that affects a prediction. Results directories store it. */
export const computeModelIdentity = ({ network, targets, preprocessing, weights }: Model): string =>
  computeDigest(JSON.stringify([network, targets, preprocessing]), encodeSafetensors({ tensors: weights }));

export async function writeModel(directory: string, { weights, provenance, ...description }: Model): Promise<void> {
  await mkdir(directory, { recursive: true });
  await writeSafetensors(path.join(directory, MODEL_FILES.weights), { tensors: weights });
  await writeJson(path.join(directory, MODEL_FILES.description), {
    format: MODEL_FORMAT,
    ...description,
    classes: buildNetwork(description.network, description.targets).task.classNames,
    provenance,
  });
}

export async function readModelDescription(directory: string): Promise<Omit<Model, 'weights'>> {
  const file = path.join(resolveModelDirectory(directory), MODEL_FILES.description);
  if (!existsSync(file)) {
    throw new UsageError(
      `${directory} is not a model: it has no ${MODEL_FILES.description}. Give the --output directory of a training run.`,
    );
  }
  const stored = await readJson(file).catch((error) =>
    Promise.reject(new RunError(`Cannot read ${file}: ${getErrorMessage(error)}`)),
  );
  const format = (stored as { format?: unknown } | null)?.format;
  if (format !== MODEL_FORMAT) {
    throw new RunError(
      `${file} has format ${format}, and this release reads format ${MODEL_FORMAT}. Upgrade choroid-pipeline.`,
    );
  }
  const name = (stored as { network?: { name?: unknown } }).network?.name;
  if (typeof name === 'string' && !isKnownNetwork(name))
    throw new UsageError(`${file} needs the network "${name}". Give the plugin that has it with --plugin.`);
  const parsed = descriptionSchema.safeParse(stored);
  if (!parsed.success) throw new RunError(`${file} is not valid:\n${z.prettifyError(parsed.error)}`);
  return parsed.data;
}

export async function readModel(directory: string): Promise<Model> {
  const description = await readModelDescription(directory);
  const file = path.join(resolveModelDirectory(directory), MODEL_FILES.weights);
  const { tensors: weights } = await readSafetensors(file);
  for (const { name, shape } of collectWeightSpecs(buildNetwork(description.network, description.targets))) {
    const storedShape = weights.get(name)?.shape;
    if (storedShape && isSameShape(storedShape, shape)) continue;
    throw new RunError(
      `${file} does not match ${MODEL_FILES.description}: tensor ${name} should be [${shape}] and is ${storedShape ? `[${storedShape}]` : 'missing'}.`,
    );
  }
  const invalidName = findNonFiniteTensor(weights);
  if (invalidName !== undefined)
    throw new RunError(`${file} is corrupt: tensor ${invalidName} contains NaN or Infinity.`);
  return { ...description, weights };
}
