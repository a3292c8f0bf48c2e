import { z } from 'zod';

const sideLength = z.int().min(8).max(4096);

/** One preprocessing step, as model.json stores it. docs/training.md describes each. */
export const preprocessingStepSchema = z.discriminatedUnion('step', [
  z.strictObject({ step: z.literal('shrink'), rows: z.int().min(16).optional(), columns: z.int().min(16).optional() }),
  z.strictObject({
    step: z.literal('standardize'),
    lateralUm: z.number().positive().default(11.5),
    axialUm: z.number().positive().default(3.9),
  }),
  z.strictObject({ step: z.literal('strip') }),
  z.strictObject({ step: z.literal('mirror') }),
  z.strictObject({ step: z.literal('custom'), name: z.string(), options: z.json().optional() }),
  z.strictObject({
    step: z.literal('tile'),
    width: sideLength,
    height: sideLength,
    overlap: z.number().min(0).max(0.9).default(0.5),
  }),
  z.strictObject({
    step: z.literal('clahe'),
    gamma: z.number().positive().default(0.95),
    clipLimit: z.number().positive().default(2),
    grid: z.int().min(1).max(64).default(8),
  }),
  z.strictObject({
    step: z.literal('compensate'),
    exponent: z.number().min(1).max(4).optional(),
    floor: z.number().min(0).max(1).default(0.0001),
  }),
]);

export type PreprocessingStep = z.output<typeof preprocessingStepSchema>;
