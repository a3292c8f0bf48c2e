// The ledger stores an acquisition's estimates in its record, without the cells that would repeat in each row.
import type { Measured } from '../../choroid/measure/measurement.ts';
import type { ReasonCode } from '../../choroid/measure/reasons.ts';
import type { EstimateRecord } from '../../choroid/measure/record.ts';
import type { Row } from '../../formats/csv.ts';
import type { ResultRows } from '../ledger/ledger.ts';

/** Lists the withheld values that have an estimate. With `failureCode`, every value is withheld. */
export const listEstimates = (
  measurements: Measured['measurements'],
  frame: number | undefined,
  failureCode?: ReasonCode,
): EstimateRecord[] =>
  Object.entries(measurements).flatMap(([measurement, { value, sd, reasonCode: valueCode }]) => {
    const reasonCode = failureCode ?? valueCode;
    return reasonCode && Number.isFinite(value + sd) ? [{ frame, measurement, estimate: value, sd, reasonCode }] : [];
  });

/** Returns one input file's rows of estimates.csv. */
export const listEstimateRows = ({ rows, records = [] }: ResultRows): Row[] =>
  records.flatMap(({ estimates = [], facts: { firstFrame }, method: { model } }) => {
    const { source, subject, group, eye } = rows.measurements?.[firstFrame] ?? {};
    const description = { source, first_frame: firstFrame, subject, group, eye };
    // A reviewed frame may be of an earlier model than its record.
    const getModel = (frame?: number) =>
      (frame === undefined
        ? rows.acquisitions?.find((row) => row.first_frame === firstFrame)
        : rows.measurements?.[frame]
      )?.model ?? model;
    return estimates.map(({ reasonCode, ...cells }) => ({
      ...description,
      ...cells,
      model: getModel(cells.frame),
      reason_code: reasonCode,
    }));
  });
