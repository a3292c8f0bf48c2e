export interface ListingFlags {
  json?: boolean;
}

export const printJson = (value: unknown): void => console.log(JSON.stringify(value, null, 2));

/** Formats each row as a line, with cells padded to the width of their column. */
export function formatColumns(rows: string[][], indent = ''): string[] {
  const widths = rows[0]?.map((_, index) => Math.max(...rows.map((row) => row[index]!.length))) ?? [];
  return rows.map((row) => (indent + row.map((cell, index) => cell.padEnd(widths[index]!)).join('  ')).trimEnd());
}

export const printLines = (lines: string[]): void => console.log(lines.join('\n'));
