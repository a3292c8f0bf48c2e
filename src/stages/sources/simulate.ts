import { z } from 'zod';
import { VARIETIES } from '../../simulator/scene.ts';
import { defineSource } from '../../graphs/stage.ts';
import { references } from '../ports.ts';

const sideLength = z.int().min(16).max(4096);

export default defineSource({
  summary:
    'Lists simulated scans with exact labels of the layers, vessels and fovea. They are rendered when they are read.',
  options: z.strictObject({
    count: z.int().min(1).default(200).describe('The number of scans. Each is a separate subject.'),
    width: sideLength.default(512).describe('Columns.'),
    height: sideLength.default(496).describe('Rows.'),
    variety: z
      .enum(VARIETIES)
      .default('plain')
      .describe(
        'plain is a healthy macula. varied adds disease, the disc, other devices, artefacts and pictures with no eye.',
      ),
  }),
  output: references,

  *run({ count, variety, ...size }, { random, report }) {
    report({ kind: 'total', total: count });
    for (let index = 0; index < count; index++) {
      const key = `simulated-${index}`;
      yield {
        key,
        epoch: 0,
        value: { kind: 'simulated' as const, size, variety, subject: key, address: [random.next(), index] },
      };
    }
  },
});
