import { existsSync, realpathSync } from 'node:fs';
import path from 'node:path';
import { z } from 'zod';
import { UsageError } from '../util/errors.ts';
import { containsPath, type FileSearchOptions } from '../formats/find-files.ts';
import { RUN_RECORD_FILE } from '../graphs/output-directory.ts';

import type { SetupContext } from '../graphs/stage.ts';

/** The search skips the output directories of earlier runs, which contain images that are not scans. */
export const createFileSearch = (names: RegExp): FileSearchOptions => ({ names, skipMarker: RUN_RECORD_FILE });

export const IMAGE_FILE_PATTERN = /\.(png|jpe?g|tiff?|bmp)$/i;

export const pathsOption = z.preprocess(
  (value: string | string[]) => (typeof value === 'string' ? [value] : value),
  z.array(z.string().min(1)).min(1),
);

export function resolveInputs(paths: string[], { protect }: SetupContext): string[] {
  const missing = paths.filter((input) => !existsSync(input));
  if (missing.length > 0) throw new UsageError(`No such file or directory: ${missing.join(', ')}`);
  paths.forEach(protect);
  return [...new Set(paths.map((input) => path.resolve(input)))];
}

export function assertInputIsNotOutput(input: string, { output }: SetupContext): void {
  if (!existsSync(output) || realpathSync(input) !== realpathSync(output)) return;
  throw new UsageError(
    `--output is the input directory ${input}, where results would be read as scans. Use a subdirectory or another directory.`,
  );
}

/** The deepest directory that contains all `directories`. Paths relative to it are unique names for the files. */
export function findCommonDirectory(directories: string[]): string {
  let common = directories[0]!;
  while (!directories.every((directory) => containsPath(common, directory))) {
    if (common === path.dirname(common))
      throw new UsageError('The inputs are on different drives. Give them to separate runs.');
    common = path.dirname(common);
  }
  return common;
}
