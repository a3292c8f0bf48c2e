import type { Plane } from '../../imaging/plane.ts';
import { findBoundaries, scaleCosts, type PathCosts } from '../find-boundaries.ts';
import { assessBoundaryQuality, isBlankBelow, type BoundaryQuality } from '../quality/assess-boundaries.ts';
import { findColumnRuns, smoothColumns } from '../quality/column-runs.ts';
import { computeColumnErrorRates } from '../quality/expected-error.ts';
import { WITHHELD, type Boundaries, type CascadeOutput } from '../scan.ts';
import { UNRECORDED } from '../standardize/standard-grid.ts';
import { mapToSource } from '../transforms.ts';
import { STRIP_ROWS } from './flatten.ts';
import { computePosterior } from './posterior.ts';
import { computeLowSignalFactors } from './signal-level.ts';

/**
 * The chain pools neighbouring columns as if their errors were independent, so its SD grows only with the square root
 * of theirs. The true error is therefore proportional to its variance. Both constants are fitted on simulated scans.
 */
const ERROR_SD = { perVariance: 0.2, maxRows: 45 };
/** The CSI is not drawn where its SD, averaged over `SD_SMOOTHING_RADIUS` pairs of columns, exceeds this. */
const MAX_CSI_SD_ROWS = 14;
const SD_SMOOTHING_RADIUS = 4;
/** A shorter run of columns between withheld ones is withheld too. */
const MIN_RUN_COLUMNS = 16;
/** A CSI this near the end of the recording or of the strip may lie beyond it. */
const MIN_ROWS_BELOW_CSI = 4;

/** The CSI's row in the strip and its SD, for each pair of columns. The chain restarts wherever `bm` is absent. */
function fuseColumnDistributions(csiCosts: Uint8Array, bm: Float64Array) {
  const getCosts = (x: number) => csiCosts.subarray(x * STRIP_ROWS.total, (x + 1) * STRIP_ROWS.total);
  const rows = new Float64Array(bm.length).fill(NaN);
  const sd = rows.slice();
  for (const [from, to] of findColumnRuns(bm.length, (x) => !Number.isNaN(bm[x]))) {
    const { means, variances } = computePosterior(
      Array.from({ length: to - from }, (_, index) => getCosts(from + index)),
    );
    rows.set(means, from);
    sd.set(
      variances.map((variance) => Math.min(ERROR_SD.maxRows, ERROR_SD.perVariance * variance)),
      from,
    );
  }
  return { rows, sd: smoothColumns(sd, SD_SMOOTHING_RADIUS) };
}

function isOutOfFrame(strip: Plane, x: number, row: number): boolean {
  const rowBelow = Math.ceil(row) + MIN_ROWS_BELOW_CSI;
  return rowBelow >= strip.height || isBlankBelow(strip, x, rowBelow);
}

/**
 * The boundaries of a cascade, on the grid of the preprocessed `image`: the ILM and BM from its first network, and the
 * CSI from the posterior of its second. `detected` has all three before quality control.
 */
export function assessCascade(
  { retina, strip, csiCosts }: CascadeOutput,
  image: Plane,
  costs: PathCosts,
): BoundaryQuality & { detected: Boundaries } {
  const { mapValues, mapFlags, scale } = mapToSource(retina);
  const coarse = findBoundaries(retina.probabilities.choroid!, retina.probabilities.retina, scaleCosts(costs, scale.x));
  const quality = assessBoundaryQuality(coarse, retina, scale.x);
  const fused = fuseColumnDistributions(csiCosts, coarse.bm);
  const isRecorded = (x: number, row: number) => image.pixels[Math.floor(row) * image.width + x] !== UNRECORDED;
  const enlargeLine = (rows: Float64Array) => mapValues(rows).map((row, x) => (isRecorded(x, row + 1) ? row : NaN));

  const [detectedBm, stripRows] = [enlargeLine(coarse.bm), mapValues(fused.rows)];
  // The strip is shifted by whole rows. Adding the fractional baseline leaves no steps in the line.
  const detectedCsi = stripRows.map((row, x) =>
    Math.max(detectedBm[x]!, row + strip.baseline[x]! - STRIP_ROWS.aboveBm),
  );
  const sdFactors = computeLowSignalFactors(image, detectedCsi);
  const csiSd = mapValues(fused.sd).map((sd, x) => sd * sdFactors[x]!);
  const [ilm, bm] = [enlargeLine(quality.boundaries.ilm), enlargeLine(quality.boundaries.bm)];
  const estimatedBm = enlargeLine(quality.uncertainty.estimates.bm);
  const estimatedCsi = detectedCsi.map((row, x) =>
    Number.isNaN(row + estimatedBm[x]!) || isOutOfFrame(strip.image, x, stripRows[x]!) ? NaN : row,
  );
  const csi = estimatedCsi.map((row, x) => (Number.isNaN(bm[x]) || csiSd[x]! > MAX_CSI_SD_ROWS ? NaN : row));
  const isCsiWithheld = (x: number) => Number.isNaN(csi[x]) && !Number.isNaN(detectedBm[x]);
  for (const [from, to] of findColumnRuns(csi.length, (x) => !Number.isNaN(csi[x])))
    if (to - from < MIN_RUN_COLUMNS && (isCsiWithheld(from - 1) || isCsiWithheld(to))) csi.fill(NaN, from, to);

  const stripTop = new Float64Array(strip.width).fill(STRIP_ROWS.aboveBm);
  return {
    detected: { ilm: enlargeLine(coarse.ilm), bm: detectedBm, csi: detectedCsi },
    boundaries: { ilm, bm, csi },
    withheld: mapFlags(quality.withheld).map(
      (bits, x) => (bits & ~WITHHELD.csi) | (isCsiWithheld(x) ? WITHHELD.csi : 0),
    ),
    vesselsUnclear: false,
    uncertainty: {
      estimates: { ilm: enlargeLine(quality.uncertainty.estimates.ilm), bm: estimatedBm, csi: estimatedCsi },
      sd: { ilm: mapValues(quality.uncertainty.sd.ilm), bm: mapValues(quality.uncertainty.sd.bm), csi: csiSd },
      vesselErrorRates: strip.vessels && computeColumnErrorRates(strip.vessels, stripTop, stripRows),
    },
  };
}
