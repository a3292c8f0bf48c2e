import { getSdColumn } from '../../choroid/measure/measurement.ts';
import type { Cell, Row } from '../../formats/csv.ts';
import type { FrameSummary } from '../contents.ts';

export function formatCell(cell: Cell | null): string {
  if (typeof cell !== 'number') return cell ?? '';
  return Number.isInteger(cell) || Math.abs(cell) >= 1000 ? Math.round(cell).toLocaleString('en') : cell.toPrecision(3);
}

/** Formats a value with its SD, if it has one, as in "276 ± 9". Returns an empty string for a withheld value. */
export const formatMeasurement = (row: Row, column: string, decimals: number): string =>
  [row[column], row[getSdColumn(column)]]
    .flatMap((cell) => (cell === undefined ? [] : Number(cell).toFixed(decimals)))
    .join(' ± ');

/** Encodes each path segment, since a file name may contain #, ? or %. */
export const encodeFileUrl = (file: string): string => file.split('/').map(encodeURIComponent).join('/');

export const formatFrameName = ({ source, frame, frameCount }: FrameSummary): string =>
  frameCount > 1 ? `${source} · frame ${frame}` : source;

export const readEmbeddedData = <T>(): T => JSON.parse(document.getElementById('data')!.textContent);

/** The `reviewPriority` from which a frame is listed as doubtful. A few withheld columns at the edge stay below it. */
const MIN_DOUBTFUL_PRIORITY = 0.1;

export const FILTERS: Record<string, (summary: FrameSummary) => boolean> = {
  All: () => true,
  Failed: ({ row }) => row.status === 'failed',
  Doubtful: ({ reviewPriority }) => reviewPriority >= MIN_DOUBTFUL_PRIORITY,
  Unreviewed: ({ row }) => !row.review,
  Reviewed: ({ row }) => Boolean(row.review),
};

export const filterFrames = (summaries: FrameSummary[], filterName: string, searchText: string): FrameSummary[] =>
  summaries.filter(
    (summary) => FILTERS[filterName]!(summary) && summary.source.toLowerCase().includes(searchText.toLowerCase()),
  );
