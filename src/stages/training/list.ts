import { z } from 'zod';
import { defineExpand } from '../../graphs/stage.ts';
import { dataset, references } from '../ports.ts';

export default defineExpand({
  summary: 'Lists the scans of a data set in order.',
  options: z.strictObject({
    part: z.enum(['all', 'train', 'validation']).default('all').describe('The split to list.'),
    atMost: z.int().min(1).optional().describe('Take only this many, evenly spread over the list.'),
    repeat: z.boolean().default(false).describe('Repeat the list until the consumer stops.'),
  }),
  input: dataset,
  output: references,

  *run({ value }, { part, atMost = Infinity, repeat }, { stopping, report }) {
    const candidates = value.entries.filter((entry) => part === 'all' || entry.part === part);
    const count = Math.min(atMost, candidates.length);
    const entries = Array.from(
      { length: count },
      (_, index) => candidates[Math.floor((index * candidates.length) / count)]!,
    );
    if (!repeat) report({ kind: 'total', total: count });
    for (let epoch = 0; entries.length > 0 && (repeat || epoch === 0); epoch++) {
      for (const { key, reference } of entries) {
        if (stopping.aborted) return;
        yield { key, epoch, value: reference };
      }
    }
  },
});
