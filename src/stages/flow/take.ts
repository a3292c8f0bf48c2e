import { z } from 'zod';
import { anything, defineStream } from '../../graphs/stage.ts';

export default defineStream({
  summary: 'Passes on the first items, and then stops the stages before it.',
  options: z.strictObject({ count: z.int().min(1).describe('The number of items to pass on.') }),
  example: { count: 20 },
  inputs: { input: anything },
  output: anything,
  recordsFailures: true,

  async *run({ input }, { count }) {
    let emittedCount = 0;
    for await (const item of input) {
      yield item;
      if (++emittedCount === count) return;
    }
  },
});
