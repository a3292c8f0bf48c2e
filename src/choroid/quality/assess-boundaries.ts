import type { Plane } from '../../imaging/plane.ts';
import { WITHHELD, type Boundaries, type Prediction, type Uncertainty } from '../scan.ts';
import { computeColumnErrorRates, computeExpectedError, computeExpectedErrorRate } from './expected-error.ts';
import { smoothColumns, findColumnRuns } from './column-runs.ts';

// Lengths are in pixels of the network's input grid.

/**
 * The limit on each boundary's expected error, in rows. It grows with slope and, for the CSI, with choroidal thickness.
 */
const MAX_ERROR_ROWS = { ilm: 5, bm: 3.5, csi: 4.5, perSlope: 1.5, perThickness: 0.04 };
/** Errors are averaged over this many columns on each side, so that a single vessel shadow does not cause a gap. */
const SMOOTHING_RADIUS = { ilm: 2, bm: 10, csi: 14 };
/** Hysteresis: a run of unreliable columns extends until the error falls to this fraction of its limit. */
const HYSTERESIS_RATIO = 0.8;
/** A shorter segment next to unreliable columns is probably spurious, and is withheld too. */
const MIN_SEGMENT_COLUMNS = 24;
/** The largest plausible thickness change between adjacent columns: `rows` plus `fraction` of the thickness. */
const MAX_THICKNESS_STEP = { rows: 8, fraction: 0.2 };
/** Retina must be predicted within this many rows above BM. That holds in a macular hole too. */
const MAX_RETINA_GAP_ROWS = 6;
/** A boundary is withheld entirely if it keeps less than these fractions of the width or of the columns with a BM. */
const MIN_KEPT_FRACTION = { ofWidth: 0.05, ofFound: 0.25 };
/** The limit on the expected fraction of choroid pixels that are misclassified as vessel or stroma. */
const MAX_VESSEL_ERROR_RATE = 0.17;

/** The SD of a normal error over its mean absolute value. */
const SD_PER_EXPECTED_ERROR = Math.sqrt(Math.PI / 2);

export interface BoundaryQuality {
  /** The boundaries, with NaN in each unreliable column. */
  boundaries: Boundaries;
  /** For each column, the bits of WITHHELD. */
  withheld: Uint8Array;
  vesselsUnclear: boolean;
  uncertainty: Uncertainty;
}

/** True if the area below `row` is saturated black or white: a margin, a registration wedge, or no signal. */
export function isBlankBelow({ width, height, pixels }: Plane, x: number, row: number): boolean {
  let [minValue, maxValue] = [255, 0];
  for (let y = Math.ceil(row); y < Math.min(height, row + 6); y++) {
    for (let column = Math.max(0, x - 3); column <= Math.min(width - 1, x + 3); column++) {
      minValue = Math.min(minValue, pixels[y * width + column]!);
      maxValue = Math.max(maxValue, pixels[y * width + column]!);
    }
  }
  return maxValue <= 1 || minValue >= 254;
}

function hasRetinaAbove({ width, pixels }: Plane, x: number, row: number): boolean {
  for (let y = Math.max(0, Math.ceil(row) - MAX_RETINA_GAP_ROWS); y < row; y++)
    if (pixels[y * width + x]! > 127) return true;
  return false;
}

/** Returns 1 for each unreliable column. `errorRatio` is the expected error divided by its limit. */
function flagUnreliableColumns(
  boundary: Float64Array,
  errorRatio: Float64Array,
  columnWidth: number,
  isImplausible: (x: number) => boolean = () => false,
): Uint8Array {
  const { length } = boundary;
  const flags = Uint8Array.from(boundary, (row, x) => Number(!Number.isNaN(row) && isImplausible(x)));
  for (const [from, to] of findColumnRuns(length, (x) => errorRatio[x]! > HYSTERESIS_RATIO)) {
    if (errorRatio.subarray(from, to).some((value) => value > 1)) flags.fill(1, from, to);
  }
  for (const [from, to] of findColumnRuns(length, (x) => !flags[x] && !Number.isNaN(boundary[x]))) {
    if ((to - from) * columnWidth < MIN_SEGMENT_COLUMNS && (flags[from - 1] || flags[to])) flags.fill(1, from, to);
  }
  return flags.map((flag, x) => (Number.isNaN(boundary[x]) ? 0 : flag));
}

const countPresentColumns = (values: Float64Array) =>
  values.reduce((count, value) => count + Number(!Number.isNaN(value)), 0);

function assessIlm(
  { ilm, bm }: Boundaries,
  retina: Plane,
  columnWidth: number,
): { flags: Uint8Array; errors: Float64Array } {
  const { above } = computeExpectedError(
    retina,
    ilm.map((row, x) => (row + (bm[x] || row + 2 * MIN_SEGMENT_COLUMNS)) / 2),
  );
  const slopes = ilm.map((row, x) => Math.abs((ilm[x + 1] ?? row) - (ilm[x - 1] ?? row)) / 2 || 0);
  const errorRatio = smoothColumns(
    above.map((error, x) => error / (MAX_ERROR_ROWS.ilm + MAX_ERROR_ROWS.perSlope * slopes[x]!)),
    SMOOTHING_RADIUS.ilm,
  );
  return { flags: flagUnreliableColumns(ilm, errorRatio, columnWidth), errors: above };
}

/** A column that is flagged for any reason gets at least the SD that `maxError` stands for. */
const computeSd = (errors: Float64Array, flags: Uint8Array, maxError: number): Float64Array =>
  errors.map((error, x) => SD_PER_EXPECTED_ERROR * Math.max(error, flags[x]! * maxError));

/** Assesses boundaries on the network's grid, by their expected error and by anatomical plausibility. Each column stands for `columnWidth` of those in which this file's lengths are given. */
export function assessBoundaryQuality(
  detected: Boundaries,
  { probabilities, image }: Pick<Prediction, 'probabilities' | 'image'>,
  columnWidth = 1,
): BoundaryQuality {
  const { retina, choroid, vessels } = probabilities;
  const { ilm, bm, csi } = detected;
  const bmRadius = Math.round(SMOOTHING_RADIUS.bm / columnWidth);
  const thickness = csi.map((row, x) => row - bm[x]!);
  const errors = computeExpectedError(
    choroid!,
    bm.map((row, x) => row + (thickness[x] || 2 * MAX_RETINA_GAP_ROWS) / 2),
  );
  const slopeTolerance = smoothColumns(
    bm.map((row, x) => Math.abs((bm[x + 1] ?? row) - row) || 0),
    bmRadius,
  ).map((slope) => MAX_ERROR_ROWS.perSlope * Math.min(slope, 3 * columnWidth));
  const hasThicknessJump = (x: number) =>
    [x - 1, x + 1].some((other) => {
      const limit = MAX_THICKNESS_STEP.rows + MAX_THICKNESS_STEP.fraction * Math.min(thickness[x]!, thickness[other]!);
      return Math.abs(thickness[other]! - thickness[x]!) > limit;
    });

  const lacksRetina = (x: number) => retina !== undefined && !hasRetinaAbove(retina, x, bm[x]!);
  const isCsiBlank = (x: number) => image !== undefined && isBlankBelow(image, x, csi[x]!);

  const bmFlags = flagUnreliableColumns(
    bm,
    smoothColumns(errors.above, bmRadius).map((error, x) => error / (MAX_ERROR_ROWS.bm + slopeTolerance[x]!)),
    columnWidth,
    lacksRetina,
  );
  const smoothedThickness = smoothColumns(thickness, SMOOTHING_RADIUS.csi);
  const csiFlags = flagUnreliableColumns(
    csi,
    smoothColumns(errors.below, SMOOTHING_RADIUS.csi).map(
      (error, x) =>
        error / (MAX_ERROR_ROWS.csi + slopeTolerance[x]! + MAX_ERROR_ROWS.perThickness * smoothedThickness[x]!),
    ),
    columnWidth,
    (x) => bmFlags[x] === 1 || Number.isNaN(bm[x]) || hasThicknessJump(x) || isCsiBlank(x),
  );
  const { flags: ilmFlags, errors: ilmErrors } = retina
    ? assessIlm(detected, retina, columnWidth)
    : { flags: new Uint8Array(ilm.length), errors: ilm };

  const removeFlagged = (boundary: Float64Array, flags: Uint8Array) => boundary.map((row, x) => (flags[x] ? NaN : row));
  const hasTooFewColumns = (boundary: Float64Array, flags: Uint8Array) =>
    countPresentColumns(removeFlagged(boundary, flags)) <
    Math.max(MIN_KEPT_FRACTION.ofWidth * boundary.length, MIN_KEPT_FRACTION.ofFound * countPresentColumns(bm));
  const flagAllColumns = (boundary: Float64Array, flags: Uint8Array) =>
    flags.set(boundary.map((row) => Number(!Number.isNaN(row))));
  if (hasTooFewColumns(csi, csiFlags)) flagAllColumns(csi, csiFlags);
  const isWithoutEye = hasTooFewColumns(bm, bmFlags);
  if (isWithoutEye) {
    flagAllColumns(bm, bmFlags);
    flagAllColumns(ilm, ilmFlags);
  }

  const boundaries = {
    ilm: removeFlagged(ilm, ilmFlags),
    bm: removeFlagged(bm, bmFlags),
    csi: removeFlagged(csi, csiFlags),
  };
  // A choroid that extends below the image has a BM but no CSI.
  const isCsiMissing = (x: number) => csiFlags[x] || (Number.isNaN(csi[x]) && !Number.isNaN(bm[x]));
  const keepEstimable = (boundary: Float64Array, flags: Uint8Array, isRuledOut: (x: number) => boolean) =>
    boundary.map((row, x) => (flags[x] && (isWithoutEye || isRuledOut(x)) ? NaN : row));
  const uncertainty = {
    estimates: {
      ilm: keepEstimable(ilm, ilmFlags, () => false),
      bm: keepEstimable(bm, bmFlags, lacksRetina),
      csi: keepEstimable(csi, csiFlags, (x) => Number.isNaN(bm[x]) || lacksRetina(x) || isCsiBlank(x)),
    },
    sd: {
      ilm: computeSd(ilmErrors, ilmFlags, MAX_ERROR_ROWS.ilm),
      bm: computeSd(errors.above, bmFlags, MAX_ERROR_ROWS.bm),
      csi: computeSd(errors.below, csiFlags, 2 * MAX_ERROR_ROWS.csi),
    },
    vesselErrorRates: vessels && computeColumnErrorRates(vessels, bm, csi),
  };
  return {
    boundaries,
    uncertainty,
    withheld: ilmFlags.map(
      (flags, x) => flags * WITHHELD.ilm + bmFlags[x]! * WITHHELD.bm + (isCsiMissing(x) ? WITHHELD.csi : 0),
    ),
    vesselsUnclear:
      vessels !== undefined && computeExpectedErrorRate(vessels, boundaries.bm, boundaries.csi) > MAX_VESSEL_ERROR_RATE,
  };
}
