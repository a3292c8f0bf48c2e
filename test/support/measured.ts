import { getReportedValue, type Measured } from '../../src/choroid/measure/measurement.ts';

/** Adds the reported `values`, which are NaN if withheld, and replaces each reason by its sentence. */
export const flattenMeasured = <T extends Measured>({ reasons, ...rest }: T) => ({
  ...rest,
  values: Object.fromEntries(
    Object.entries(rest.measurements).map(([column, measurement]) => [column, getReportedValue(measurement)]),
  ),
  reasons: reasons.map(({ text }) => text),
});
