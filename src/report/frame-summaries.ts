import { ETDRS_COLUMNS } from '../choroid/measure/etdrs.ts';
import { OFF_FOVEA } from '../choroid/measure/measure-acquisition.ts';
import { addSdColumns } from '../choroid/measure/measurement.ts';
import type { ProfileSummary } from '../choroid/measure/record.ts';
import type { Row } from '../formats/csv.ts';
import { getFileInfix, getFramePath } from '../results/layout.ts';
import { getCurrentRows, hasFrameFiles, type LedgerEntry } from '../results/ledger/ledger.ts';
import type { FrameSummary, MapSummary } from './contents.ts';
import { DISPLAYED_MEASUREMENTS } from './values.ts';

/** An allowlist, so that no date or manifest column reaches a page. */
const DISPLAYED_COLUMNS = [
  'status',
  'reason',
  'review',
  'eye',
  'scale_x_um',
  'fovea_column',
  'width_um',
  ...addSdColumns(Object.keys(DISPLAYED_MEASUREMENTS)),
];
const MAP_COLUMNS = addSdColumns(ETDRS_COLUMNS);

function pickCells(row: Row, columns: string[]): Row {
  const cells: Row = {};
  for (const column of columns) {
    const cell = row[column];
    if (typeof cell === 'string' ? cell : Number.isFinite(cell))
      cells[column] = typeof cell === 'number' ? Math.round(1e6 * cell) / 1e6 : cell;
  }
  return cells;
}

/** Failed frames rank first, then partial ones, each by its withheld fraction. Reviewed frames rank last. */
function computeReviewPriority({ status, reason, review }: Row, profile?: ProfileSummary): number {
  if (review) return -1;
  return status === 'failed' ? 3 : Number(status === 'partial' && reason !== OFF_FOVEA.text) + (profile?.withheld ?? 0);
}

/** Sorting is stable, so frames of equal priority stay sorted by source. */
export const compareByReviewPriority = (a: FrameSummary, b: FrameSummary): number =>
  b.reviewPriority - a.reviewPriority;

/** Returns a summary of each frame of `entry`, and appends the entry's maps to `maps`. */
export function summarizeFrames(
  entry: LedgerEntry,
  maps: MapSummary[] = [],
  columns = DISPLAYED_COLUMNS,
): FrameSummary[] {
  const { source } = entry;
  const { rows, records = [] } = getCurrentRows(entry);
  const detailsByFrame = new Map<number, Pick<FrameSummary, 'sketch' | 'mapIndex'>>();
  for (const { facts, frames, hasMaps } of records) {
    const { firstFrame } = facts;
    const row = rows.acquisitions!.find(({ first_frame }) => first_frame === firstFrame)!;
    const kinds = hasMaps?.cvi ? (['thickness.png', 'cvi.png'] as const) : (['thickness.png'] as const);
    const infix = getFileInfix(Boolean(row.review));
    const pictures = kinds.map((kind) => getFramePath({ source, frame: firstFrame }, kind, infix));
    const mapIndex = hasMaps && maps.push({ pictures, row: pickCells(row, MAP_COLUMNS) }) - 1;
    frames.forEach(({ sketch }, index) => detailsByFrame.set(firstFrame + index, { sketch, mapIndex }));
  }
  return (rows.measurements ?? []).map((row, _, allRows) => {
    const frame = Number(row.frame);
    const details = detailsByFrame.get(frame);
    return {
      source,
      frame,
      frameCount: allRows.length,
      reviewPriority: computeReviewPriority(row, details?.sketch),
      row: pickCells(row, columns),
      overlayInfix: details && hasFrameFiles(entry) ? getFileInfix(Boolean(row.review)) : undefined,
      ...details,
    };
  });
}
