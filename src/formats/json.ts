import { readFile } from 'node:fs/promises';
import { stripVTControlCharacters } from 'node:util';
import parseJson from 'parse-json';
import { getErrorMessage } from '../util/errors.ts';
import { writeFileAtomic } from '../util/atomic-write.ts';

/** A syntax error gives the line and column, and contains no ANSI escape codes. */
export async function readJson(file: string): Promise<unknown> {
  const text = new TextDecoder().decode(await readFile(file));
  try {
    return parseJson(text);
  } catch (error) {
    throw new SyntaxError(stripVTControlCharacters(getErrorMessage(error)), { cause: error });
  }
}

export async function writeJson(file: string, value: unknown): Promise<void> {
  await writeFileAtomic(file, `${JSON.stringify(value, null, 2)}\n`);
}
