import { z } from 'zod';
import { readManifest, type ManifestRow } from '../formats/manifest.ts';
import type { SetupContext } from '../graphs/stage.ts';

export const manifestOption = z.string().optional().describe('A CSV file with a row for each input file.');

/** Reads the manifest's rows for the files in `names`, and adds those rows to the run identity. */
export async function registerManifest(
  file: string | undefined,
  names: string[],
  { identify, protect }: SetupContext,
): Promise<Map<string, ManifestRow>> {
  if (file === undefined) return new Map();
  const rows = await readManifest(file, names);
  identify('manifest', JSON.stringify(Array.from(rows, ([name, row]) => [name, { ...row, line: 0 }])));
  protect(file);
  return rows;
}
