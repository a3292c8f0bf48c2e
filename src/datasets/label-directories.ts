import { readdir } from 'node:fs/promises';
import path from 'node:path';
import { z } from 'zod';
import { UsageError } from '../util/errors.ts';
import { findFiles, type FoundFile } from '../formats/find-files.ts';
import type { SetupContext } from '../graphs/stage.ts';
import { createFileSearch, IMAGE_FILE_PATTERN } from './input-paths.ts';

export const layoutOptions = {
  masks: z.string().default('masks').describe('The name of the directory of masks.'),
  boundaries: z
    .string()
    .default('boundaries')
    .describe('The name of the directory of boundary tables, read where there are no masks.'),
  vessels: z.string().default('vessels').describe('The name of the optional directory of vessel masks.'),
  maskSuffix: z
    .string()
    .default('')
    .describe("The suffix that a label file's name adds to its image's name, such as _mask."),
};
type Layout = z.output<z.ZodObject<typeof layoutOptions>>;

/**
 * Lists the subdirectory `name` of `input` (case-insensitive, or `.`), and registers its files as inputs of the run.
 */
export async function findFilesInSubdirectory(
  input: string,
  name: string,
  context: SetupContext,
  names = IMAGE_FILE_PATTERN,
): Promise<FoundFile[]> {
  const entries = await readdir(input).catch(() => []);
  const subdirectory =
    ['.', ...entries].find((entry) => entry === name) ??
    entries.find((entry) => entry.toLowerCase() === name.toLowerCase());
  if (!subdirectory) return [];
  const files = await findFiles(path.join(input, subdirectory), createFileSearch(names));
  context.protect(path.join(input, subdirectory));
  for (const file of files) context.identify('input files', JSON.stringify([file.name, file.bytes]));
  return files;
}

export const createMissingDirectoryError = (input: string, name: string) =>
  new UsageError(
    `${input} has no directory "${name}" with files in it. A labelled set is a directory that contains images/, and masks/ or boundaries/.`,
  );

export async function findLabelFiles(input: string, layout: Layout, context: SetupContext) {
  const maskImages = await findFilesInSubdirectory(input, layout.masks, context);
  const masks =
    maskImages.length > 0 ? maskImages : await findFilesInSubdirectory(input, layout.boundaries, context, /\.csv$/i);
  if (masks.length === 0) throw createMissingDirectoryError(input, layout.masks);
  return { masks, vessels: await findFilesInSubdirectory(input, layout.vessels, context) };
}
