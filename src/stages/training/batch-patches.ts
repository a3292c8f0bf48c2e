import { z } from 'zod';
import { RunError } from '../../util/errors.ts';
import { defineStream, type Item } from '../../graphs/stage.ts';
import type { Batch } from '../../models/training/batch.ts';
import { allocateSharedBytes } from '../../util/shared-memory.ts';
import { batches, patchSets } from '../ports.ts';

export default defineStream({
  summary: 'Packs sets of classified patches into batches of one size.',
  options: z.strictObject({ size: z.int().min(1).default(1024).describe('Patches in a batch.') }),
  inputs: { input: patchSets },
  output: batches,

  async *run({ input }, { size: count }, { startPosition }) {
    let batch: Item<Batch> | undefined;
    let [filledCount, lastNonEmptyEpoch] = [0, Infinity];
    for await (const { value: patchSet, position = 0, ...header } of input) {
      lastNonEmptyEpoch = patchSet.count > 0 ? header.epoch : Math.min(lastNonEmptyEpoch, header.epoch);
      if (header.epoch > lastNonEmptyEpoch + 1)
        throw new RunError('No column has all three boundaries labelled, so there are no patches.');
      const area = patchSet.width * patchSet.height;
      // A batch may end inside a set. Its position is then a fraction, from which a resumed run continues.
      let consumedCount = Math.round(Math.max(0, startPosition - position) * patchSet.count);
      while (consumedCount < patchSet.count) {
        batch ??= {
          ...header,
          value: { ...patchSet, count, images: allocateSharedBytes(count * area), labels: allocateSharedBytes(count) },
        };
        const end = Math.min(patchSet.count, consumedCount + count - filledCount);
        batch.value.images.set(patchSet.images.subarray(consumedCount * area, end * area), filledCount * area);
        batch.value.labels.set(patchSet.labels.subarray(consumedCount, end), filledCount);
        [filledCount, consumedCount] = [filledCount + end - consumedCount, end];
        if (filledCount < count) break;
        yield { ...batch, position: position - 1 + consumedCount / patchSet.count };
        [batch, filledCount] = [undefined, 0];
      }
    }
  },
});
