import { readFile, stat } from 'node:fs/promises';
import { isUtf8 } from 'node:buffer';
import { parse } from 'csv-parse/sync';

export interface Table {
  /** `headings` are verbatim. `keys` are the same in lower case, with underscores for whitespace. */
  headings: string[];
  keys: string[];
  rows: { line: number; cells: string[] }[];
}

const MAX_FILE_MEGABYTES = 32;
const MISSING_VALUE = /^(|-|nan|na|n\/a|#n\/a|null|none)$/i;

const normaliseHeading = (heading: string) => heading.toLowerCase().replace(/\s+/g, '_');

/** Returns NaN for an empty cell or a missing-value marker. A comma is a decimal separator. */
export function parseNumber(text: string, line: number): number {
  if (MISSING_VALUE.test(text)) return NaN;
  if (/^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(text)) return Number(text.replace(',', '.'));
  throw new Error(`line ${line} has "${text.slice(0, 20)}"; expected a number`);
}

/**
 * Reads delimited text as exported by spreadsheets. The header is the first line that contains `requiredHeading`, and
 * the delimiter is the comma, semicolon or tab adjacent to that heading.
 */
export async function readTable(file: string, requiredHeading: string): Promise<Table> {
  const { size } = await stat(file);
  if (size > MAX_FILE_MEGABYTES * 2 ** 20)
    throw new Error(`the file has ${size} bytes; the limit is ${MAX_FILE_MEGABYTES} MB`);
  const bytes = await readFile(file);
  if (!isUtf8(bytes) || bytes.includes(0)) throw new Error('it must be UTF-8 text; save it as "CSV UTF-8"');
  const lines = new TextDecoder().decode(bytes).split(/\r\n|\r|\n/);
  const headerPattern = new RegExp(
    `(?:^|([,;\\t]))[ \\u00a0]*"? *${requiredHeading} *"?[ \\u00a0]*(?:([,;\\t])|$)`,
    'i',
  );
  const headerIndex = lines.findIndex((line) => headerPattern.test(line));
  if (headerIndex < 0) throw new Error(`no line has the heading ${requiredHeading}`);

  const delimiter = headerPattern.exec(lines[headerIndex]!)!.slice(1).find(Boolean) ?? ',';
  const options = { delimiter, trim: true, relax_column_count: true, relax_quotes: true };
  const [headings, ...records] = parse(lines.slice(headerIndex).join('\n'), options).map((cells) =>
    cells.map((cell) => cell.trim()),
  ) as [string[], ...string[][]];
  const keys = headings.map(normaliseHeading);
  const duplicateKey = keys.find((key, index) => key && keys.indexOf(key) !== index);
  if (duplicateKey) throw new Error(`two columns have the heading ${duplicateKey}`);

  const rows = records
    .map((cells, index) => ({ line: headerIndex + index + 2, cells }))
    .filter(({ cells }) => cells.some(Boolean));
  const overlongRow = rows.find(({ cells }) => cells.slice(keys.findLastIndex(Boolean) + 1).some(Boolean));
  if (overlongRow) throw new Error(`line ${overlongRow.line} has more cells than there are headings`);
  return { headings, keys, rows };
}
