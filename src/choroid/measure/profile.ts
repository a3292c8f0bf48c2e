import type { Scale } from '../../formats/scale.ts';
import { NiblackThreshold } from '../../imaging/niblack.ts';
import type { Plane } from '../../imaging/plane.ts';
import { createLabelMap, isChoroid, LABEL_VALUES, getRowRange } from '../label-map.ts';
import type { FusedFrame } from '../fuse-evidence.ts';
import { BOUNDARY_NAMES, WITHHELD, type Boundaries } from '../scan.ts';
import { CALIBRATION } from './calibration.ts';
import { computeColumnErrors, type ColumnErrors } from './column-errors.ts';
import { getNiblackWindow } from './niblack-window.ts';

export const THICKNESS_METHODS = ['vertical', 'perpendicular'] as const;
export type ThicknessMethod = (typeof THICKNESS_METHODS)[number];

const TANGENT_RADIUS_UM = 150;
/** A column has a lumen fraction only if the vessels are known in at least this fraction of its choroid. */
const MIN_KNOWN_FRACTION = 0.8;

type ProfileSegmentation = Pick<FusedFrame, 'boundaries'> & Partial<FusedFrame>;

/** Series with a value for each column of the source picture, NaN where a boundary is missing. */
export interface ColumnSeries {
  /** Vertical thickness, in rows. */
  choroid: Float64Array;
  retina: Float64Array;
  /** By the chosen method, in micrometres. Absent without a scale. */
  thicknessUm?: Float64Array;
  /** The lumen fraction of the column's choroid: by the network, if it predicts vessels, and by Niblack's threshold. */
  lumen?: Float64Array;
  niblackLumen: Float64Array;
  /** The WITHHELD flags of the missing boundaries. */
  withheld?: Uint8Array;
}

/** A frame's series, from which the tables derive. Its own series are NaN where a boundary is withheld. */
export interface Profile
  extends ColumnSeries, Pick<Partial<FusedFrame>, 'span' | 'vesselsUnclear' | 'fovea' | 'qualityControl'> {
  ilm: Float64Array;
  /** The series with the estimates of withheld boundaries. Absent if there are none. */
  estimates?: ColumnSeries;
  /** Absent if the segmentation has no uncertainty. */
  errors?: ColumnErrors;
}

/** The series from which values are computed. */
export const getEstimates = (profile: Profile): ColumnSeries => profile.estimates ?? profile;

export type SdLimits = Record<keyof typeof CALIBRATION.maxSd, number>;

/** The SDs above which a value of these frames is withheld. There is no limit if quality control is off. */
export const getSdLimits = (...profiles: (Profile | undefined)[]): SdLimits =>
  profiles.some((profile) => profile && profile.qualityControl !== 'off')
    ? CALIBRATION.maxSd
    : { thicknessUm: Infinity, index: Infinity };

/** The distance from BM to the CSI along BM's normal. The normal is computed in micrometres, not pixels. */
function measurePerpendicularThickness({ bm, csi }: Boundaries, scale: Scale): Float64Array {
  const radius = Math.max(1, Math.round(TANGENT_RADIUS_UM / scale.x));
  return bm.map((row, x) => {
    const [from, to] = [-radius, radius].map((step) => (Number.isFinite(bm[x + step]) ? x + step : x)) as [
      number,
      number,
    ];
    const slope = ((bm[to]! - bm[from]!) * scale.y) / ((to - from) * scale.x);
    const vertical = (csi[x]! - row) * scale.y;
    if (Math.abs(slope) < 1e-9) return vertical;
    // The normal's horizontal direction is opposite to the slope's sign. Step along it until it crosses the CSI.
    const [direction, dropPerColumn] = [-Math.sign(slope), scale.x / Math.abs(slope)];
    for (let steps = 1, previousGap = vertical; ; steps++) {
      const gap = ((csi[x + direction * steps] ?? NaN) - row) * scale.y - steps * dropPerColumn;
      if (!(gap > 0)) return (steps - 1 + previousGap / (previousGap - gap)) * Math.hypot(scale.x, dropPerColumn);
      previousGap = gap;
    }
  });
}

/** Counts, for each column, the choroid's pixels: all, labelled as vessel, dark by Niblack, and with known vessels. */
function countPixels(niblack: NiblackThreshold, labels: Plane, rowRange: [number, number], knownVessels?: Uint8Array) {
  const { width, pixels } = labels;
  const [total, vessel, dark] = [new Int32Array(width), new Int32Array(width), new Int32Array(width)];
  const known = knownVessels ? new Int32Array(width) : total;
  for (let y = rowRange[0]; y < rowRange[1]; y++) {
    for (let x = 0; x < width; x++) {
      const runStart = x;
      for (; x < width && isChoroid(pixels[y * width + x]!); x++) {
        total[x]!++;
        vessel[x]! += Number(pixels[y * width + x] === LABEL_VALUES.vessel);
        if (knownVessels?.[y * width + x]) known[x]!++;
      }
      if (x > runStart) niblack.countDarkPixels(y, runStart, x, dark);
    }
  }
  return { total, vessel, dark, known };
}

function measureLumenFractions(image: Plane, labels: Plane, segmentation: ProfileSegmentation, scale?: Scale) {
  const { bm, csi } = segmentation.boundaries;
  const rowRange = getRowRange(bm, csi, image.height);
  const niblack = new NiblackThreshold(image, getNiblackWindow(scale), rowRange);
  const { total, vessel, dark, known } = countPixels(niblack, labels, rowRange, segmentation.knownVessels);
  const divideCounts = (counts: Int32Array, denominators: Int32Array) =>
    csi.map((row, x) =>
      Number.isNaN(row - bm[x]!) || denominators[x]! < MIN_KNOWN_FRACTION * total[x]!
        ? NaN
        : counts[x]! / Math.max(1, denominators[x]!),
    );
  // Counting pixels with unknown vessels as stroma would lower the index.
  return { lumen: segmentation.vessels && divideCounts(vessel, known), niblackLumen: divideCounts(dark, total) };
}

function measureThicknesses(boundaries: Boundaries, method: ThicknessMethod, scale?: Scale) {
  const { ilm, bm, csi } = boundaries;
  const choroid = csi.map((row, x) => row - bm[x]!);
  return {
    choroid,
    retina: bm.map((row, x) => row - ilm[x]!),
    thicknessUm:
      scale &&
      (method === 'vertical'
        ? choroid.map((rows) => rows * scale.y)
        : measurePerpendicularThickness(boundaries, scale)),
  };
}

/** Returns undefined unless some withheld boundary has an estimate. */
function measureEstimates(
  image: Plane,
  segmentation: ProfileSegmentation,
  method: ThicknessMethod,
  scale?: Scale,
): ColumnSeries | undefined {
  const { boundaries, withheld, vessels, uncertainty } = segmentation;
  if (!uncertainty) return undefined;
  const { estimates } = uncertainty;
  const hasExtraEstimates = BOUNDARY_NAMES.some((name) =>
    estimates[name].some((row, x) => !Number.isNaN(row) && Number.isNaN(boundaries[name][x])),
  );
  if (!hasExtraEstimates) return undefined;
  const labels = createLabelMap({ width: image.width, height: image.height, boundaries: estimates, vessels });
  const getMissingBits = (x: number) =>
    BOUNDARY_NAMES.reduce((bits, name) => bits | (Number.isNaN(estimates[name][x]) ? WITHHELD[name] : 0), 0);
  return {
    ...measureThicknesses(estimates, method, scale),
    ...measureLumenFractions(image, labels, { ...segmentation, boundaries: estimates }, scale),
    withheld: withheld?.map((bits, x) => bits && bits & getMissingBits(x)),
  };
}

export function measureProfile(
  image: Plane,
  labels: Plane,
  segmentation: ProfileSegmentation,
  method: ThicknessMethod,
  scale?: Scale,
): Profile {
  const { span, boundaries, withheld, vesselsUnclear, fovea, qualityControl, uncertainty } = segmentation;
  const thicknesses = measureThicknesses(boundaries, method, scale);
  const estimates = measureEstimates(image, segmentation, method, scale);
  const removeWithheld = (series: Float64Array) =>
    series.map((value, x) => (Number.isNaN(thicknesses.choroid[x]) ? NaN : value));
  return {
    span,
    withheld,
    vesselsUnclear,
    fovea,
    qualityControl,
    ilm: boundaries.ilm,
    ...thicknesses,
    // A column's fractions do not depend on other columns' boundaries, so the pixels are counted only once.
    ...(estimates
      ? {
          lumen: estimates.lumen && removeWithheld(estimates.lumen),
          niblackLumen: removeWithheld(estimates.niblackLumen),
        }
      : measureLumenFractions(image, labels, segmentation, scale)),
    estimates,
    errors: uncertainty && computeColumnErrors(uncertainty, segmentation, scale),
  };
}

/** Interpolates linearly. It is constant over the outer half of the first and last column, and NaN beyond. */
export function interpolateAt(values: Float64Array, column: number): number {
  if (!(column >= -0.5 && column <= values.length - 0.5)) return NaN;
  const x = Math.min(values.length - 1, Math.max(0, column));
  return x % 1 === 0 ? values[x]! : values[Math.floor(x)]! * (1 - (x % 1)) + values[Math.ceil(x)]! * (x % 1);
}
