// The queue's messages. Jobs contain paths and results contain rows; neither contains pixels.
import path from 'node:path';
import { z } from 'zod';
import { containsPath, getRelativeName } from '../formats/find-files.ts';
import type { ManifestRow } from '../formats/manifest.ts';
import { getShippedGraphPath } from '../graphs/graph-file.ts';
import { version } from '../util/installation.ts';
import { STAGING_DIRECTORY } from '../results/layout.ts';

export type JobKind = 'files' | 'cells';

const absolutePathSchema = z.string().refine(path.isAbsolute, 'Expected an absolute path');
const relativePathSchema = z
  .string()
  .refine(
    (name) => name !== '' && !path.isAbsolute(name) && !name.split(path.sep).join('/').split('/').includes('..'),
    'Expected a path that stays below its directory',
  );

const graphRunSchema = z.object({
  /** The name of a shipped graph, or an absolute path. */
  graph: z.string(),
  values: z.record(z.string(), z.unknown()),
  output: absolutePathSchema,
});

const commonFields = {
  version: z.literal(version, `Expected ${version}, the release of this worker`),
  seed: z.int(),
};

/** One input file, including any image files that it references. */
export const fileJobSchema = z.object({
  ...commonFields,
  ...graphRunSchema.shape,
  /** The run identity, which the worker's model and graph must reproduce. */
  identity: z.record(z.string(), z.string()),
  /** The parent of the worker's staging directories, relative to `output`. It exists for the duration of the run. */
  stagingRoot: relativePathSchema.startsWith(`${STAGING_DIRECTORY}/`),
  metadata: z.object({ source: relativePathSchema, manifest: z.custom<ManifestRow>().optional() }),
  value: z.object({ path: absolutePathSchema, skipReason: z.string().optional() }),
});

export const fileResultSchema = z.object({
  /** Each attempt has its own staging directory, so that a stalled worker cannot corrupt the files of a retry. */
  attempt: z.uuid(),
  items: z.array(
    z.object({ metadata: z.object({ isLastInFile: z.boolean().optional() }).optional(), value: z.looseObject({}) }),
  ),
});

/** One cell of a grid: its training, then its evaluations. */
export const cellJobSchema = z.object({ ...commonFields, runs: z.array(graphRunSchema).min(1) });
export const cellResultSchema = z.object({ failures: z.int(), stopped: z.boolean() });

export type FileJob = z.output<typeof fileJobSchema>;
export type FileResult = z.output<typeof fileResultSchema>;
export type CellJob = z.output<typeof cellJobSchema>;

/** Shipped graphs are referenced by name, since their installation path differs between machines. */
export const toGraphReference = (file: string): string =>
  containsPath(getShippedGraphPath(''), file) ? getRelativeName(getShippedGraphPath(''), file) : path.resolve(file);
