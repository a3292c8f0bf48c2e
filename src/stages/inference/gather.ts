import { z } from 'zod';
import { defineStream } from '../../graphs/stage.ts';
import { groupByAcquisition } from '../../results/group-items.ts';
import { acquisitions, stagedFrames } from '../ports.ts';

export default defineStream({
  summary:
    'Groups the frames of each acquisition, including failed ones. Evidence stays on disk, as do the pixels of a large volume.',
  options: z.strictObject({}),
  inputs: { input: stagedFrames },
  output: acquisitions,
  recordsFailures: 'including-dropped',
  run: ({ input }) => groupByAcquisition(input),
});
