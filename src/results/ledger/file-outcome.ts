import type { Row } from '../../formats/csv.ts';
import type { TableRows } from '../acquisition-items.ts';
import { MEASUREMENT_COLUMNS } from '../tables/result-columns.ts';
import type { LedgerEntry } from './ledger.ts';

/** The part of a ledger entry that processing an input file determines. */
export type FileOutcome = Pick<
  LedgerEntry,
  'source' | 'status' | 'reason' | 'retry' | 'rows' | 'records' | 'extraColumns'
>;

const listExtraColumns = (row: Row = {}) => Object.keys(row).filter((column) => !MEASUREMENT_COLUMNS.includes(column));

/** Merges the rows of a file's acquisitions. The file has failed if any of its frames has. */
export function createFileOutcome(acquisitions: TableRows[]): FileOutcome {
  const { source, skipped } = acquisitions[0]!;
  if (skipped) return { source, status: 'skipped', reason: skipped, rows: { skipped: [{ source, reason: skipped }] } };
  const measurements = acquisitions.flatMap(({ frames }) => frames);
  const failures = measurements.filter(({ status }) => status === 'failed');
  const countSuffix = measurements.length > 1 ? ` (${failures.length} of ${measurements.length} frames)` : '';
  const extraColumns = listExtraColumns(measurements[0]);
  return {
    source,
    status: failures[0] ? 'failed' : 'done',
    reason: failures[0] && `${failures[0].reason}${countSuffix}`,
    retry: acquisitions.some(({ isRetryable }) => isRetryable) || undefined,
    extraColumns: extraColumns.length > 0 ? extraColumns : undefined,
    rows: { measurements, acquisitions: acquisitions.flatMap<Row>(({ acquisition }) => acquisition ?? []) },
    records: acquisitions.flatMap(({ record }) => record ?? []),
  };
}

/** The outcome of a file that failed as a whole, and that the next run processes again. */
export function createRetryOutcome(source: string, reason: string): FileOutcome {
  const row = { source, status: 'failed', reason, reason_code: 'file_changed' };
  const rows = { measurements: [{ ...row, frame: 0 }], acquisitions: [row] };
  return { source, status: 'failed', reason, retry: true, rows };
}
