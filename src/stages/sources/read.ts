import { z } from 'zod';
import type { FrameMetadata } from '../../choroid/frame-metadata.ts';
import { defineMap } from '../../graphs/stage.ts';
import { references, scans } from '../ports.ts';
import { loadScan } from '../../datasets/load-scan.ts';

export default defineMap({
  summary: 'Decodes a scan and its labels.',
  options: z.strictObject({}),
  input: references,
  output: scans,
  run: (reference, _, { metadata }) => loadScan(reference, (metadata as Partial<FrameMetadata> | undefined)?.scale),
});
