import { z } from 'zod';
import { RunError } from '../../util/errors.ts';
import { defineStream, type Item } from '../../graphs/stage.ts';
import type { Batch } from '../../models/training/batch.ts';
import { allocateSharedBytes } from '../../util/shared-memory.ts';
import { batches, scans } from '../ports.ts';
import { requireLabels } from '../../choroid/require-labels.ts';

export default defineStream({
  summary: 'Packs labelled patches of one size into batches. An incomplete last batch is dropped.',
  options: z.strictObject({ size: z.int().min(1).default(8).describe('Patches in a batch.') }),
  inputs: { input: scans },
  output: batches,

  async *run({ input }, { size: count }) {
    let batch: Item<Batch> | undefined;
    let filledCount = 0;
    for await (const { value: scan, key, epoch, position, repeat } of input) {
      if (scan.tiles)
        throw new RunError(
          `Patch ${key} is ${scan.image.width} x ${scan.image.height}, which differs from the size of the tile step in its preprocessing. Make the two equal.`,
        );
      const { width, height, pixels } = scan.image;
      const allocateBuffer = () => allocateSharedBytes(count * pixels.length);
      batch ??= {
        key,
        epoch,
        repeat,
        value: {
          count,
          width,
          height,
          images: allocateBuffer(),
          labels: allocateBuffer(),
          preprocessing: scan.preprocessing,
        },
      };
      if (width !== batch.value.width || height !== batch.value.height) {
        throw new RunError(
          `${key} is ${width} x ${height} and ${batch.key} is ${batch.value.width} x ${batch.value.height}, so they cannot share a batch. Add the patch and warp stages.`,
        );
      }
      batch.value.images.set(pixels, filledCount * pixels.length);
      batch.value.labels.set(requireLabels(scan).pixels, filledCount * pixels.length);
      if (++filledCount < count) continue;
      yield { ...batch, position };
      [batch, filledCount] = [undefined, 0];
    }
  },
});
