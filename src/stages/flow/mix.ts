import { z } from 'zod';
import { RunError } from '../../util/errors.ts';
import { anything, defineStream } from '../../graphs/stage.ts';

export default defineStream({
  summary:
    'Interleaves inputs of one kind, which `from` names, by weight, until all have ended. Epochs are those of the first.',
  options: z.strictObject({
    weights: z
      .record(z.string(), z.number().positive())
      .default({})
      .describe('By the name of the input. The default is 1.'),
  }),
  example: { weights: { clinic: 3, public: 1 } },
  inputs: { input: anything } as Record<string, typeof anything>,
  anyInputs: true,
  output: anything,
  recordsFailures: true,

  async *run(inputs, { weights }, { startPosition }) {
    const unknownInput = Object.keys(weights).find((name) => !Object.hasOwn(inputs, name));
    if (unknownInput)
      throw new RunError(
        `mix has a weight for "${unknownInput}", and its inputs are ${Object.keys(inputs).join(', ')}.`,
      );
    const cursors = Object.entries(inputs).map(([name, items]) => ({
      items: items[Symbol.asyncIterator](),
      weight: weights[name] ?? 1,
      consumedCount: 0,
    }));
    const activeCursors = new Set(cursors);
    // Training uses the first input's epoch and position to count epochs and to resume.
    let progress: { epoch: number; position?: number } = { epoch: 0, position: startPosition };
    const getVirtualTime = ({ consumedCount, weight }: (typeof cursors)[number]) => (consumedCount + 0.5) / weight;
    while (activeCursors.size > 0) {
      const cursor = [...activeCursors].reduce((earliest, other) =>
        getVirtualTime(other) < getVirtualTime(earliest) ? other : earliest,
      );
      const { done, value: item } = await cursor.items.next();
      cursor.consumedCount++;
      if (done) activeCursors.delete(cursor);
      else if (cursor === cursors[0]) progress = { epoch: item.epoch, position: item.position };
      if (!done) yield { ...item, ...progress };
    }
  },
});
