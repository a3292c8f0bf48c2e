import { findRowRangeAtLeast, type Plane, type Size } from '../imaging/plane.ts';
import { mean } from '../statistics/descriptive.ts';
import {
  createForEachBoundary,
  encodeRuns,
  forEachChoroidPixel,
  TISSUE,
  type SerializedSegmentation,
} from './correction.ts';
import {
  BOUNDARY_NAMES,
  WITHHELD,
  type Boundaries,
  type FoveaMark,
  type Segmentation,
  type Uncertainty,
} from './scan.ts';

/**
 * What the model found in one frame, on the grid of the source picture. It holds no image pixels and no measurement.
 * It is stored as it is, so members must be JSON values or typed arrays, and a new member must be optional.
 */
export interface FrameEvidence extends Size {
  /** The half-open range of segmented columns. It is narrower than `width` if the picture was cropped. */
  span: [number, number];
  boundaries: Boundaries;
  /** For each column, a union of WITHHELD flags. */
  withheld: Uint8Array;
  /** The vessel probability times 255. Absent if the model predicts no vessels, or if `vesselsUnclear`. */
  vessels?: Plane;
  vesselsUnclear?: boolean;
  fovea?: FoveaMark;
  /** Its estimates equal `boundaries` wherever those are given. Absent in the evidence of earlier releases. */
  uncertainty?: Uncertainty;
  /** Absent in the evidence of earlier releases. */
  qualityControl?: Segmentation['qualityControl'];
}

/** A pixel is a vessel if its probability times 255 is greater than this. */
const VESSEL_THRESHOLD = 127;

/** The significant digits of a serialized row, as in boundaries.csv. This drops the rounding error of a crop's offset. */
const ROW_DIGITS = 6;

/** Rounds to 16 levels, which compresses much better than 256. No value crosses VESSEL_THRESHOLD. */
const QUANTIZED_PROBABILITIES = Uint8Array.from({ length: 256 }, (_, value) => 17 * Math.round(value / 17));

function quantizeProbabilities(plane: Plane): Plane {
  const { width, height, pixels } = plane;
  const quantized = new Uint8Array(width * height);
  // Values below 2 ** 3 round to 0, and most rows have no other.
  const [firstRow, endRow] = findRowRangeAtLeast(plane, 3);
  for (let index = firstRow * width, end = endRow * width; index < end; index++)
    quantized[index] = QUANTIZED_PROBABILITIES[pixels[index]!]!;
  return { width, height, pixels: quantized };
}

/** Fast path: most rows have two decimals, and `toPrecision` is slow. */
const roundRow = (row: number) =>
  row < 1e4 && Math.round(100 * row) / 100 === row ? row : Number(row.toPrecision(ROW_DIGITS));

/** Rounds `values` to `decimals`. Where `isEstimated`, a missing one becomes the mean of the others; elsewhere NaN. */
function normalizeErrors(values: Float64Array, decimals: number, isEstimated: (x: number) => boolean): Float64Array {
  const meanValue = mean([...values].filter(Number.isFinite));
  return values.map((value, x) =>
    isEstimated(x) ? Math.round(10 ** decimals * (Number.isFinite(value) ? value : meanValue)) / 10 ** decimals : NaN,
  );
}

/**
 * Makes the estimates agree with `boundaries`, from which interpolation can separate them beside a gap. Every number is
 * rounded here, so that a correction stores exactly what a run measured.
 */
function normalizeUncertainty({ estimates, sd, vesselErrorRates }: Uncertainty, boundaries: Boundaries): Uncertainty {
  const merged = createForEachBoundary((name) =>
    boundaries[name].map((row, x) =>
      roundRow(Number.isNaN(row) && Number.isFinite(sd[name][x]) ? estimates[name][x]! : row),
    ),
  );
  const { ilm, bm, csi } = merged;
  bm.forEach((row, x) => {
    if (ilm[x]! > row && Number.isNaN(boundaries.ilm[x])) ilm[x] = row;
    if (csi[x]! < row && Number.isNaN(boundaries.csi[x])) csi[x] = row;
  });
  return {
    estimates: merged,
    sd: createForEachBoundary((name) => normalizeErrors(sd[name], 2, (x) => !Number.isNaN(merged[name][x]))),
    vesselErrorRates: vesselErrorRates && normalizeErrors(vesselErrorRates, 4, (x) => !Number.isNaN(csi[x]! - bm[x]!)),
  };
}

/** `segmentation` must be on the grid of the source picture. */
export function createFrameEvidence(segmentation: Segmentation, span: [number, number]): FrameEvidence {
  const { width, height, boundaries, withheld = new Uint8Array(width), vessels, vesselsUnclear, fovea } = segmentation;
  const { uncertainty, qualityControl = segmentation.withheld ? 'on' : 'off' } = segmentation;
  return {
    width,
    height,
    span,
    boundaries,
    withheld,
    vessels: vessels && quantizeProbabilities(vessels),
    vesselsUnclear,
    fovea,
    ...(uncertainty && { uncertainty: normalizeUncertainty(uncertainty, boundaries) }),
    qualityControl,
  };
}

/** Whether the choroid has a positive thickness in any column. */
export const hasChoroid = ({ bm, csi }: Boundaries): boolean => csi.some((row, x) => row > bm[x]!);

function classifyTissue({ width, height }: Size, boundaries: Boundaries, vessels?: Plane): Uint8Array {
  const tissue = new Uint8Array(width * height);
  if (!vessels) return tissue;
  forEachChoroidPixel({ width, boundaries }, (index) => {
    tissue[index] = vessels.pixels[index]! > VESSEL_THRESHOLD ? TISSUE.vessel : TISSUE.stroma;
  });
  return tissue;
}

const serializeSeries = (values: Float64Array) =>
  Array.from(values, (value) => (Number.isFinite(value) ? value : null));

const serializeBoundaries = (boundaries: Boundaries) =>
  createForEachBoundary((name) => serializeSeries(boundaries[name].map(roundRow)));

/** Returns the segmentation that a reviewer sees and edits. */
export function serializeForReview(evidence: FrameEvidence): SerializedSegmentation {
  const { width, height, span, boundaries, vessels, vesselsUnclear, fovea, uncertainty, qualityControl } = evidence;
  const estimates = uncertainty?.estimates ?? boundaries;
  const withheld = Array.from(evidence.withheld);
  // Without any estimate of the choroid, a missing boundary may still exist, and the vessels and fovea are unreliable.
  const isFailed = !hasChoroid(estimates);
  for (const name of isFailed ? BOUNDARY_NAMES : []) {
    for (let x = span[0]; x < span[1]; x++) if (Number.isNaN(boundaries[name][x])) withheld[x]! |= WITHHELD[name];
  }
  return {
    width,
    height,
    span,
    boundaries: serializeBoundaries(boundaries),
    withheld,
    tissue: encodeRuns(classifyTissue(evidence, estimates, isFailed ? undefined : vessels)),
    vesselsUnclear: isFailed || vesselsUnclear,
    fovea: isFailed ? undefined : fovea,
    uncertainty: uncertainty && {
      estimates: serializeBoundaries(estimates),
      sd: serializeBoundaries(uncertainty.sd),
      vesselErrorRates: uncertainty.vesselErrorRates && serializeSeries(uncertainty.vesselErrorRates),
    },
    qualityControl,
  };
}
