import { z } from 'zod';
import { SCORE_NAMES } from '../choroid/metrics.ts';
import { ICC_NAMES } from '../choroid/score-summary.ts';
import { InvalidGraphError, createProblem, convertZodIssue, suggestName } from '../graphs/problems.ts';

/**
 * Values for the parameters of the graphs, each passed to whichever graph declares it. Two keys name the graphs:
 * `train` (null for a method that does not learn) and `evaluate`.
 */
const settingsSchema = z
  .object({ train: z.string().nullable().optional(), evaluate: z.string().optional() })
  .catchall(z.json());

/** Names are used as directory names, and in comma-separated lists on the command line. */
const nameSchema = z.string().regex(/^[A-Za-z0-9][\w+-]*$/, 'expected letters, digits, +, - or _');

const experimentSchema = z.strictObject({
  format: z.literal(1),
  kind: z.literal('experiment'),
  description: z.string().optional(),
  set: settingsSchema,
  /** Every combination of one level of each factor is a variant. */
  factors: z.record(
    nameSchema,
    z
      .record(nameSchema, settingsSchema)
      .refine((levels) => Object.keys(levels).length > 0, 'A factor needs at least one level'),
  ),
  /** Variants outside the grid, and so outside the ANOVA. */
  extra: z.record(nameSchema, settingsSchema).default({}),
  /** The columns of the comparison. */
  scores: z.array(z.string()).min(1),
  /** The scores to test for differences. */
  anova: z.array(z.string()).default([]),
});

export type Experiment = z.output<typeof experimentSchema>;
export type VariantSettings = z.output<typeof settingsSchema>;

export function parseExperiment(document: unknown, fileName: string): Experiment {
  const parsed = experimentSchema.safeParse(document);
  const problems =
    parsed.error?.issues.flatMap((issue) => convertZodIssue(issue, experimentSchema, document, [])) ?? [];
  for (const [key, knownScores] of Object.entries({ scores: [...SCORE_NAMES, ...ICC_NAMES], anova: SCORE_NAMES })) {
    (parsed.data?.[key as 'scores' | 'anova'] ?? []).forEach((score, index) => {
      if (!knownScores.includes(score))
        problems.push(createProblem([key, index], `Unknown score "${score}".`, suggestName(score, knownScores)));
    });
  }
  if (!parsed.data || problems.length > 0) throw new InvalidGraphError(fileName, problems);
  return parsed.data;
}
