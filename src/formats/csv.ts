import { stringify } from 'csv-stringify/sync';

/** Undefined and NaN give an empty cell. */
export type Cell = string | number | undefined;
export type Row = Record<string, Cell>;

const SIGNIFICANT_DIGITS = 6;
const FORMULA_START = /^[=+\-@\t\r＝＋－＠]/;

function formatNumber(value: number): string {
  if (!Number.isFinite(value)) return '';
  // Fast path: most values are row coordinates with two decimals, and `toPrecision` is slow.
  const isShort = Number.isInteger(value) || (Math.abs(value) < 1e4 && Math.round(value * 100) / 100 === value);
  return String(isShort ? value : Number(value.toPrecision(SIGNIFICANT_DIGITS)));
}

const cast = {
  number: formatNumber,
  // csv-stringify's `escape_formulas` would also convert negative numbers to text.
  string: (text: string) => (FORMULA_START.test(text) ? `'${text}` : text),
};

/** Formats `rowCount` rows without quoting, so strings must need none. Several times faster than `formatCsv`. */
export function formatColumns(
  columns: Record<string, ArrayLike<number | string> | undefined>,
  rowCount: number,
): string {
  const columnValues = Object.values(columns);
  const formatCell = (value: number | string = '') => (typeof value === 'number' ? formatNumber(value) : value);
  const lines = Array.from({ length: rowCount }, (_, row) =>
    columnValues.map((values) => formatCell(values?.[row])).join(),
  );
  return `${[Object.keys(columns).join(), ...lines].join('\n')}\n`;
}

/** Text that a spreadsheet would run as a formula gets a leading apostrophe. */
export const formatCsv = (columns: readonly string[], rows: Row[], includeHeader = true): string =>
  stringify([...(includeHeader ? [columns] : []), ...rows.map((row) => columns.map((column) => row[column]))], {
    cast,
  });
