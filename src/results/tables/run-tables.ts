import { readFileSync } from 'node:fs';
import path from 'node:path';
import { z } from 'zod';
import { RUN_RECORD_FILE } from '../../graphs/output-directory.ts';
import { getTableFile } from '../layout.ts';

const runRecordSchema = z.object({ files: z.array(z.string()) });

/**
 * Returns those of `tableNames` that the directory's latest run wrote, or all if it has no valid run record. A review
 * must not add a table to the results of an earlier release: the next run would take it for a file of the user's.
 */
export function filterRunTables(outputDirectory: string, tableNames: string[]): string[] {
  try {
    const { files } = runRecordSchema.parse(
      JSON.parse(readFileSync(path.join(outputDirectory, RUN_RECORD_FILE), 'utf8')),
    );
    return tableNames.filter((name) => files.includes(getTableFile(name)));
  } catch {
    return tableNames;
  }
}
