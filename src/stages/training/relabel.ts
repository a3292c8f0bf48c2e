import { z } from 'zod';
import { defineMap } from '../../graphs/stage.ts';
import { references, type ScanReference } from '../ports.ts';
import { resolveInputs } from '../../datasets/input-paths.ts';
import { findLabelFiles, layoutOptions } from '../../datasets/label-directories.ts';
import { indexLabels, pairFile } from '../../datasets/pair-files.ts';

export default defineMap({
  summary: "Swaps each scan's labels for those of the same name in a second label set.",
  options: z.strictObject({
    path: z.string().describe('A directory that holds the second masks/ or boundaries/.'),
    ...layoutOptions,
  }),
  example: { path: 'relabelled' },
  input: references,
  output: references,
  thread: 'main',

  async prepare(options, context) {
    const [directory] = resolveInputs([options.path], context);
    const { masks, vessels } = await findLabelFiles(directory!, options, context);
    return indexLabels(masks, vessels, options.maskSuffix);
  },

  run(reference, labels, { key }): ScanReference {
    if (reference.kind !== 'file') return reference;
    if (reference.labels?.kind !== 'files')
      return { kind: 'unusable', problem: 'Only label files can be swapped for others.' };
    const image = { path: '', name: key, bytes: 0, modified: 0 };
    const pairing = pairFile(image, labels);
    if ('problem' in pairing) return { kind: 'unusable', problem: `In the second label set: ${pairing.problem}` };
    return { ...reference, labels: { ...reference.labels, file: pairing.mask.path, vessels: pairing.vessels?.path } };
  },
});
