import { markdownTable } from 'markdown-table';

export const formatFixed = (value: number, digitCount: number): string =>
  Number.isNaN(value) ? '-' : value.toFixed(digitCount);

export const formatPercent = (fraction: number): string =>
  Number.isNaN(fraction) ? '-' : `${(100 * fraction).toFixed(1)}%`;

/** The first row is the header. All columns but the first are right-aligned. */
export const formatTable = (rows: string[][]): string =>
  markdownTable(rows, { align: rows[0]!.map((_, index) => (index === 0 ? 'l' : 'r')) });
