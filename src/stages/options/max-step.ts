import { z } from 'zod';

export const maxStepOption = z
  .int()
  .min(1)
  .max(127)
  .default(1)
  .describe('For the graph search: the maximum change in row between adjacent columns.');
