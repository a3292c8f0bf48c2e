import type { Scale } from '../../formats/scale.ts';
import { median } from '../../statistics/descriptive.ts';
import { EDITED, type BoundaryName } from '../correction.ts';
import type { FusedFrame } from '../fuse-evidence.ts';
import type { Boundaries, Uncertainty } from '../scan.ts';
import { CALIBRATION, type SdKind } from './calibration.ts';

/** The error of a boundary, or of the distance between two, in each column. */
interface ErrorSeries {
  /** In rows, from the boundaries that the model gave. NaN where there is no estimate. */
  modelSd: Float64Array;
  /** The number of boundaries that a reviewer gave. Absent in a frame without edits. */
  reviewedCounts?: Uint8Array;
}

/** The errors of a frame's columns, before the factors of CALIBRATION. */
export interface ColumnErrors {
  csi: ErrorSeries;
  choroid: ErrorSeries;
  retina: ErrorSeries;
  vesselErrorRates?: Float64Array;
  /** The frame's scale, or else an assumed one, which must never convert a reported value. */
  spacingUm: Scale;
}

/** A model without an ILM has no retina, so the choroid's thickness is used in its place. */
function assumeSpacing({ ilm, bm, csi }: Boundaries, [firstColumn, endColumn]: [number, number]): Scale {
  const getMedianRows = (top: Float64Array, bottom: Float64Array) =>
    median(Array.from(bottom, (row, x) => row - top[x]!).filter((rows) => rows > 0));
  const { scanWidth, retina } = CALIBRATION.assumedSizeUm;
  return { x: scanWidth / (endColumn - firstColumn), y: retina / (getMedianRows(ilm, bm) || getMedianRows(bm, csi)) };
}

export function computeColumnErrors(
  { estimates, sd, vesselErrorRates }: Uncertainty,
  { boundaries, edited, span = [0, boundaries.bm.length] }: Pick<FusedFrame, 'boundaries'> & Partial<FusedFrame>,
  scale?: Scale,
): ColumnErrors {
  const spacingUm = scale ?? assumeSpacing(estimates, span);
  const floorRows = CALIBRATION.boundarySdFloorUm / spacingUm.y;

  /** A reviewer who draws the ILM or the CSI also accepts the BM that is shown in those columns. */
  function isReviewed(name: BoundaryName, x: number): boolean {
    if (!edited || Number.isNaN(boundaries[name][x])) return false;
    return Boolean(edited[x]! & (name === 'bm' ? EDITED.ilm | EDITED.bm | EDITED.csi : EDITED[name]));
  }

  function combineErrors(...names: BoundaryName[]): ErrorSeries {
    const modelSd = estimates.bm.map((_, x) => {
      let variance = 0;
      for (const name of names) {
        if (Number.isNaN(estimates[name][x])) return NaN;
        if (!isReviewed(name, x)) variance += sd[name][x]! ** 2 + floorRows ** 2;
      }
      return Math.sqrt(variance);
    });
    return { modelSd, reviewedCounts: edited?.map((_, x) => names.filter((name) => isReviewed(name, x)).length) };
  }

  return {
    csi: combineErrors('csi'),
    choroid: combineErrors('bm', 'csi'),
    retina: combineErrors('ilm', 'bm'),
    vesselErrorRates: edited?.some((bits) => bits & EDITED.vessels)
      ? Float64Array.from(edited, (bits, x) =>
          bits & EDITED.vessels ? CALIBRATION.reviewer.vesselErrorRate : (vesselErrorRates?.[x] ?? NaN),
        )
      : vesselErrorRates,
    spacingUm,
  };
}

/** The SD of `series` in each column, in rows, calibrated for values of `kind`. */
export function computeColumnSd(
  errors: ColumnErrors,
  series: 'csi' | 'choroid' | 'retina',
  kind: SdKind,
): Float64Array {
  const { modelSd, reviewedCounts } = errors[series];
  const factor = CALIBRATION.sdFactors[kind];
  const reviewerVariance = (CALIBRATION.reviewer.boundarySdUm / errors.spacingUm.y) ** 2;
  return modelSd.map((sd, x) => Math.sqrt((factor * sd) ** 2 + (reviewedCounts?.[x] ?? 0) * reviewerVariance));
}
