import { beforeEach, expect } from 'vitest';
import { createTempDirectory, readTable } from '../support/files.ts';
import { unpackFixtures } from './fixture-files.ts';

type Row = Record<string, string>;

/** Runs each test of the file in a new working directory that holds a copy of the fixtures. */
export function useFixtureWorkspace(): void {
  const getTempPath = createTempDirectory();
  beforeEach(({ task }) => {
    const previousDirectory = process.cwd();
    unpackFixtures(getTempPath(task.id));
    process.chdir(getTempPath(task.id));
    return () => process.chdir(previousDirectory);
  });
}

/** Timings, and the names of pictures that are ranked by nearly equal scores. */
const IGNORED_COLUMNS = new Set(['seconds', 'picture']);

/**
 * The largest difference allowed from `expected`. Another CPU sums in another order, which can move a probability by
 * one of its 256 levels, and with it a boundary by hundredths of a row or a few pixels across a threshold.
 */
function getTolerance(column: string, expected: number): number {
  if (/^(frame|step|column|fovea_frame)$/.test(column)) return 0;
  if (column === 'learning_rate') return 1e-5 * expected;
  if (column === 'loss') return 1e-3 * expected;
  if (/^(ilm|bm|csi)$/.test(column)) return 0.05;
  return 0.005 * Math.abs(expected) + (column.endsWith('_px') ? 0.02 : column.endsWith('_um') ? 0.2 : 0.002);
}

function isCellEquivalent(column: string, actual: string | undefined, expected: string): boolean {
  if (actual === expected || IGNORED_COLUMNS.has(column)) return true;
  if (!actual || !expected) return false;
  // Messages may be reworded.
  if (column === 'reason') return true;
  return Math.abs(Number(actual) - Number(expected)) <= getTolerance(column, Number(expected));
}

/** Requires every cell of `expectedRows`, within tolerance. `actualRows` may have additional columns. */
export function expectRowsToMatch(actualRows: Row[], expectedRows: Row[], description: string): void {
  expect(expectedRows, description).not.toHaveLength(0);
  expect(actualRows, description).toHaveLength(expectedRows.length);
  const mismatches = expectedRows.flatMap((row, rowIndex) =>
    Object.entries(row)
      .map(([column, expected]) => ({ rowIndex, column, expected, actual: actualRows[rowIndex]![column] }))
      .filter(({ column, actual, expected }) => !isCellEquivalent(column, actual, expected)),
  );
  expect(mismatches, description).toEqual([]);
}

export function expectTableToMatch(actualFile: string, expectedFile: string): void {
  expectRowsToMatch(readTable(actualFile), readTable(expectedFile), actualFile);
}

export function expectResultTablesToMatch(actualDirectory: string, expectedDirectory: string): void {
  for (const table of ['measurements.csv', 'acquisitions.csv'])
    expectTableToMatch(`${actualDirectory}/${table}`, `${expectedDirectory}/${table}`);
}
