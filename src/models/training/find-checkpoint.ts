import { existsSync } from 'node:fs';
import path from 'node:path';
import type { SetupContext } from '../../graphs/stage.ts';
import { CHECKPOINT_FILE, readCheckpoint, type Checkpoint } from '../../nn/training/checkpoint.ts';
import { UsageError } from '../../util/errors.ts';
import { MODEL_FILES } from '../model.ts';

/** The checkpoint to resume from. A run that was killed before its first checkpoint has none, and restarts. */
export async function findCheckpoint({
  output,
  resume,
  overwrite,
  resumeAt,
}: SetupContext): Promise<Checkpoint | undefined> {
  const file = path.join(output, CHECKPOINT_FILE);
  if (overwrite) return undefined;
  if (!existsSync(file)) {
    if (!existsSync(path.join(output, MODEL_FILES.description))) return undefined;
    throw new UsageError(
      `${output} holds a model but no checkpoint. Choose another --output, or pass --overwrite to replace it.`,
    );
  }
  if (!resume) {
    throw new UsageError(
      `${output} holds a training run. Pass --resume to continue it, --overwrite to replace it, or choose another --output.`,
    );
  }
  const checkpoint = await readCheckpoint(file);
  resumeAt(checkpoint.position);
  return checkpoint;
}
