import { z } from 'zod';
import { readSafetensors, writeSafetensors, type StoredTensor } from '../../formats/safetensors.ts';
import { RunError } from '../../util/errors.ts';
import type { Weights } from '../weights.ts';

export const CHECKPOINT_FILE = 'checkpoint.safetensors';
const CHECKPOINT_FORMAT = 1;

const progressSchema = z.object({
  format: z.literal(CHECKPOINT_FORMAT),
  /** A digest of the data set, which must be the same when the run resumes. */
  data: z.string(),
  /** The position in the sample stream at which the run resumes. */
  position: z.number(),
  /** The epoch in progress. Every validation that was due before it is complete. */
  epoch: z.int(),
  validations: z.array(z.object({ step: z.int(), score: z.number() })),
});

/** The complete state of a run, from which it resumes exactly. It is one file, so it is replaced atomically. */
export interface Checkpoint extends Omit<z.output<typeof progressSchema>, 'format'> {
  /** One for each completed step. */
  losses: number[];
  /** Weights and optimizer slots. */
  state: Weights;
  /** The weights at the best validation. Empty before the first. */
  best: Weights;
}

export const createCheckpoint = (dataDigest: string, state: Weights): Checkpoint => ({
  data: dataDigest,
  position: 0,
  epoch: 0,
  validations: [],
  losses: [],
  state,
  best: new Map(),
});

/** The validation with the highest score. A tie goes to the later one. */
export const findBestValidation = ({ validations }: Checkpoint) =>
  validations.toSorted((a, b) => a.score - b.score).at(-1);

export async function writeCheckpoint(file: string, { losses, state, best, ...progress }: Checkpoint): Promise<void> {
  const addPrefix = (prefix: string, weights: Weights) =>
    Array.from(weights, ([name, tensor]): [string, StoredTensor] => [prefix + name, tensor]);
  const tensors = new Map([...addPrefix('state/', state), ...addPrefix('best/', best)]);
  tensors.set('losses', { shape: [losses.length], values: Float32Array.from(losses) });
  const metadata = { progress: JSON.stringify({ format: CHECKPOINT_FORMAT, ...progress }) };
  await writeSafetensors(file, { tensors, metadata });
}

export async function readCheckpoint(file: string): Promise<Checkpoint> {
  const { tensors, metadata } = await readSafetensors(file);
  const progress = progressSchema.safeParse(JSON.parse(metadata?.progress ?? '{}'));
  const losses = tensors.get('losses');
  if (!progress.success || !losses)
    throw new RunError(`${file} is not a checkpoint of format ${CHECKPOINT_FORMAT}, which this release reads.`);
  const selectByPrefix = (prefix: string): Weights =>
    new Map(
      tensors
        .entries()
        .filter(([name]) => name.startsWith(prefix))
        .map(([name, tensor]) => [name.slice(prefix.length), tensor]),
    );
  return {
    ...progress.data,
    losses: [...losses.values],
    state: selectByPrefix('state/'),
    best: selectByPrefix('best/'),
  };
}
