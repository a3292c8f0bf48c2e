import { CALIBRATION } from './calibration.ts';

/**
 * The SD of a weighted sum over consecutive columns, with the correlation of CALIBRATION. `weightedSds` has each
 * column's weight times its SD. The exponential term is a recurrence, so the time is linear in the columns.
 */
export function computeSumSd(weightedSds: Iterable<number>, columnSpacingUm: number): number {
  const { sharedFraction, lengthUm } = CALIBRATION.correlation;
  const decay = Math.exp(-columnSpacingUm / lengthUm);
  let [total, decayedTotal, localVariance] = [0, 0, 0];
  for (const sd of weightedSds) {
    localVariance += sd * (sd + 2 * decayedTotal);
    decayedTotal = (decayedTotal + sd) * decay;
    total += sd;
  }
  return Math.sqrt(sharedFraction * total ** 2 + (1 - sharedFraction) * localVariance);
}

/** The SD of the mean over the consecutive columns in which `values` is finite. */
export function computeMeanSd(values: Float64Array, sds: Float64Array, columnSpacingUm: number): number {
  const count = values.reduce((total, value) => total + Number(Number.isFinite(value)), 0);
  const weightedSds = values.map((value, x) => (Number.isFinite(value) ? sds[x]! : 0));
  return computeSumSd(weightedSds, columnSpacingUm) / count;
}

/** The SD of the mean over a line of `lengthUm`, if every point has an SD of 1. */
export function computeUniformMeanSd(lengthUm: number): number {
  const { sharedFraction, lengthUm: correlationLengthUm } = CALIBRATION.correlation;
  const ratio = lengthUm / correlationLengthUm;
  return Math.sqrt(sharedFraction + ((1 - sharedFraction) * 2 * (ratio + Math.expm1(-ratio))) / ratio ** 2);
}

/** The SD of a vascularity index. `relativeSd` is the SD of the mean thickness divided by that thickness. */
export function computeIndexSd(kind: 'cvi' | 'cviNiblack', relativeSd: number, vesselErrorRate: number): number {
  const { floor, perErrorRate, perRelativeSd } = CALIBRATION.indexTerms[kind];
  return CALIBRATION.sdFactors[kind] * Math.hypot(floor, perErrorRate * vesselErrorRate, perRelativeSd * relativeSd);
}
