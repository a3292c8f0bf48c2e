import { readFile } from 'node:fs/promises';
import { parse } from 'csv-parse/sync';

/** Reads a CSV file written by the pipeline. User-supplied tables are read with `readTable`. */
export const readCsv = async (file: string): Promise<Record<string, string>[]> =>
  parse<Record<string, string>>(await readFile(file), { columns: true });
