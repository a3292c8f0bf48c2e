import { mkdir } from 'node:fs/promises';
import path from 'node:path';
import { z } from 'zod';
import { LABEL_VALUES } from '../../choroid/label-map.ts';
import { CHOROID, isIn, RETINA, SCLERA, VESSEL } from '../../choroid/labels.ts';
import { encodePng } from '../../formats/picture.ts';
import { defineSink } from '../../graphs/stage.ts';
import { writeFileAtomic } from '../../util/atomic-write.ts';
import { scans } from '../ports.ts';
import { requireLabels } from '../../choroid/require-labels.ts';
import { reportProgress } from '../../graphs/report-progress.ts';

function toMaskValue(label: number): number {
  if (isIn(label, CHOROID)) return label & VESSEL ? LABEL_VALUES.vessel : LABEL_VALUES.stroma;
  if (isIn(label, RETINA)) return LABEL_VALUES.retina;
  return isIn(label, SCLERA) ? LABEL_VALUES.sclera : LABEL_VALUES.unknown;
}

export default defineSink({
  summary: 'Writes labelled scans as PNG files in images/ and masks/. The masks have the values of labels.png.',
  options: z.strictObject({}),
  inputs: { input: scans },
  writes: ['images', 'masks'],
  recordsFailures: true,

  async run({ input }, _, context) {
    for await (const item of reportProgress(input, context)) {
      if ('failure' in item) continue;
      const { width, height, pixels } = item.value.image;
      const planes = { images: pixels, masks: requireLabels(item.value).pixels.map(toMaskValue) };
      for (const [directory, samples] of Object.entries(planes)) {
        const file = path.join(await context.claimOutput(), directory, `${item.key}.png`);
        await mkdir(path.dirname(file), { recursive: true });
        await writeFileAtomic(file, await encodePng({ width, height, channels: 1, samples }));
      }
    }
  },
});
