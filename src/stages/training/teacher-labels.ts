import { deflateSync } from 'node:zlib';
import { z } from 'zod';
import { createTeacherLabels } from '../../choroid/teacher-labels.ts';
import { defineJoin } from '../../graphs/stage.ts';
import { references, segmentations } from '../ports.ts';

export default defineJoin({
  summary: "Labels an unlabelled scan with one model's results for three views of it, and with a second model's.",
  options: z.strictObject({
    secondWeight: z.number().min(0).max(1).default(0.5).describe("The second model's weight in the CSI."),
  }),
  inputs: {
    reference: references,
    view1: segmentations,
    view2: segmentations,
    view3: segmentations,
    second: segmentations,
  },
  output: references,

  run({ reference, second, ...views }, { secondWeight }) {
    if (reference.kind !== 'file') return reference;
    const { pixels } = createTeacherLabels({ views: Object.values(views), second, secondWeight });
    return { ...reference, labels: { kind: 'deflated' as const, bytes: new Uint8Array(deflateSync(pixels)) } };
  },
});
