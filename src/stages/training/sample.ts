import { z } from 'zod';
import { defineExpand } from '../../graphs/stage.ts';
import type { Random } from '../../util/random.ts';
import { dataset, references, type DatasetEntry } from '../ports.ts';

/** An image and its labels. */
const BYTES_PER_PIXEL = 2;
/** Reserves cache space for scans of the previous group whose patches are still being extracted. */
const USABLE_CACHE_FRACTION = 0.9;

const SIMULATED_REFERENCE = { kind: 'simulated', size: { width: 640, height: 496 }, variety: 'varied' } as const;

/** Yields each scan `repeats` times, one group after another, so that only one group needs to be cached. */
function* generateEpochOrder(entries: DatasetEntry[], repeats: number, groupSize: number, random: Random) {
  const order = random.shuffled(entries);
  const groupCount = Math.ceil(order.length / groupSize);
  const getGroupStart = (group: number) => Math.round((group * order.length) / groupCount);
  for (let group = 0; group < groupCount; group++) {
    const members = order.slice(getGroupStart(group), getGroupStart(group + 1));
    for (let repeat = 0; repeat < repeats; repeat++) {
      for (const entry of random.shuffled(members)) yield { entry, repeat };
    }
  }
}

export default defineExpand({
  summary: 'Lists the training scans in random order, several times in each epoch, until training ends.',
  options: z.strictObject({
    repeats: z.int().min(1).default(32).describe('The number of samples (patches) from each scan in an epoch.'),
    simulated: z
      .number()
      .min(0)
      .lt(1)
      .default(0)
      .describe(
        'The fraction of samples to replace by new simulated scans, so that a model keeps what it learnt from them.',
      ),
    megabytes: z.number().positive().default(1024).describe('The size of the cache of decoded scans that follows.'),
  }),
  input: dataset,
  output: references,

  *run({ value }, { repeats, simulated, megabytes }, { random, startPosition, stopping }) {
    const entries = value.entries.filter(({ part }) => part === 'train');
    const maxScanBytes = entries.reduce(
      (bytes, { width, height }) => Math.max(bytes, width * height * BYTES_PER_PIXEL),
      0,
    );
    const groupSize = Math.max(1, Math.floor((USABLE_CACHE_FRACTION * megabytes * 2 ** 20) / maxScanBytes));
    const epochLength = entries.length * repeats;
    for (let epoch = Math.floor(startPosition / epochLength); ; epoch++) {
      let position = epoch * epochLength;
      for (const { entry, repeat } of generateEpochOrder(entries, repeats, groupSize, random.at(epoch))) {
        if (stopping.aborted) return;
        const header = { key: `${entry.key}#${repeat}`, epoch, position, repeat: { index: repeat, of: repeats } };
        if (position >= Math.floor(startPosition)) {
          const sampleRandom = random.at('simulated', position);
          const isReplaced = simulated > 0 && sampleRandom.chance(simulated);
          yield isReplaced
            ? { ...header, once: true, value: { ...SIMULATED_REFERENCE, address: [sampleRandom.next(), position] } }
            : { ...header, value: entry.reference };
        }
        position++;
      }
    }
  },
});
