import { z } from 'zod';
import { anything, defineMap } from '../../graphs/stage.ts';

export default defineMap({
  summary: 'Caches the results of the pool stages just before it, for items that are repeated.',
  options: z.strictObject({
    megabytes: z
      .number()
      .positive()
      .default(1024)
      .describe('The size limit. The least recently used results are evicted first.'),
  }),
  input: anything,
  output: anything,
  caches: true,
  run: (value) => value,
});
