// The report page also imports this module, so it must not import from Node.
import type { Reason, ReasonCode } from './reasons.ts';

export interface Measurement {
  /** NaN if there is no estimate. Read it with `getReportedValue`, unless a withheld estimate is acceptable. */
  value: number;
  /** In the unit of `value`. NaN if the segmentation has no uncertainty, and for a coverage. */
  sd: number;
  /** Set if the value is withheld. */
  reasonCode?: ReasonCode;
}

/** `measurements` is keyed by table column. `reasons` explains those that are withheld or missing. */
export interface Measured {
  measurements: Record<string, Measurement>;
  reasons: Reason[];
}

export const createMeasurement = (value: number, sd = NaN, reason?: Reason): Measurement => ({
  value,
  sd,
  reasonCode: reason?.code,
});

/** NaN if the value is withheld. */
export const getReportedValue = ({ value, reasonCode }: Measurement): number => (reasonCode ? NaN : value);

/** Inserts `_sd` before the unit: `area_mm2` gives `area_sd_mm2`, and `cvi` gives `cvi_sd`. */
export const getSdColumn = (column: string): string => column.replace(/(_um|_px|_mm2|_mm3)?$/, '_sd$1');

/** Inserts the SD column after each of `columns` that is not a coverage. */
export const addSdColumns = (columns: string[]): string[] =>
  columns.flatMap((column) => (column.endsWith('_coverage') ? [column] : [column, getSdColumn(column)]));

/** Merges results and single reasons, and keeps the first of any reasons with the same text. */
export function mergeMeasured(...parts: (Measured | Reason | false | undefined)[]): Measured {
  const merged: Measured = { measurements: {}, reasons: [] };
  for (const part of parts) {
    if (!part) continue;
    if ('measurements' in part) Object.assign(merged.measurements, part.measurements);
    for (const reason of 'reasons' in part ? part.reasons : [part])
      if (!merged.reasons.some(({ text }) => text === reason.text)) merged.reasons.push(reason);
  }
  return merged;
}
