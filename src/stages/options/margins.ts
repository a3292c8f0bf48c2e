import { z } from 'zod';

export const marginOptions = {
  left: z.int().min(0).default(0).describe('Columns of the original image to exclude at the left edge.'),
  right: z.int().min(0).default(0).describe('Columns of the original image to exclude at the right edge.'),
};
