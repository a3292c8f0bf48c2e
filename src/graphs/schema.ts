import { z } from 'zod';

export const GRAPH_FORMAT = 1;

const nameSchema = z.string().regex(/^[A-Za-z][\w-]*$/, 'expected a letter, then letters, digits, - or _');

/** One stage id, or several whose streams are concatenated. */
const upstreamSchema = z.union([z.string(), z.array(z.string()).min(1)]);

export const parameterSchema = z.strictObject({
  type: z.enum(['text', 'number', 'boolean', 'list', 'json']),
  description: z.string().optional(),
  default: z.json().optional(),
  required: z.boolean().default(false),
  /** Excludes the value from the run identity: a path whose contents are hashed instead, or a performance setting. */
  incidental: z.boolean().default(false),
  /** The default applies only if this earlier parameter has a value (`if`), or has none (`unless`). */
  if: z.string().optional(),
  unless: z.string().optional(),
});

export const nodeSchema = z.strictObject({
  id: nameSchema,
  type: z.string(),
  from: z
    .union(
      [upstreamSchema, z.record(z.string(), upstreamSchema)],
      'expected a stage id, a list of ids, or an object of them by input',
    )
    .optional(),
  options: z.record(z.string(), z.unknown()).default({}),
  if: z.string().optional(),
  unless: z.string().optional(),
  buffer: z.strictObject({ items: z.int().min(1).optional(), megabytes: z.number().positive().optional() }).optional(),
});

/** An entry that expands to all the stages of another graph file. */
export const includeSchema = z.strictObject({
  include: z.string(),
  /** Values for its parameters. The others become parameters of the graph that includes it. */
  set: z.record(z.string(), z.json()).default({}),
  /** The upstream stages for the ids that the included graph consumes but does not declare. */
  from: z.record(z.string(), upstreamSchema).default({}),
  /** Prepended to each of its stage ids. */
  prefix: nameSchema.optional(),
});

/** Parameters and stages are validated individually, so that an error in one does not mask errors in the others. */
export const documentSchema = z.strictObject({
  $schema: z.string().optional(),
  format: z.literal(GRAPH_FORMAT, `expected ${GRAPH_FORMAT}, the graph format that this release reads`),
  description: z.string().optional(),
  plugins: z.array(z.string()).default([]),
  parameters: z.record(nameSchema, z.unknown()).default({}),
  stages: z.array(z.unknown()).min(1),
});

export type Parameter = z.output<typeof parameterSchema>;
export type NodeDocument = z.output<typeof nodeSchema>;
