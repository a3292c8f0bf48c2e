import type { Plane, Size } from '../imaging/plane.ts';
import type { SamplingGrid } from '../imaging/resample.ts';
import type { ShrinkFactor } from '../imaging/resize.ts';
import type { Tile } from '../imaging/tiles.ts';
import type { Target } from './labels.ts';
import type { PreprocessingStep } from './preprocessing-step.ts';

/** The parameters of each kind of geometric transform. transforms.ts has the inverse of each. */
export interface TransformParameters {
  /** Keeps the rectangle whose first pixel is at (`left`, `top`). */
  crop: { left: number; top: number };
  /** Averages blocks of `factor.x` by `factor.y` pixels. */
  shrink: { factor: ShrinkFactor };
  /** Samples the image on another regular grid, which may be mirrored. */
  resample: { grid: SamplingGrid };
  /** Moves each column up by its offset, in rows. */
  columnShift: { offsets: Int32Array };
}

export type TransformKind = keyof TransformParameters;

/** An invertible change of a scan's pixel grid. It is plain data, so it can cross threads. */
export type Transform<Kind extends TransformKind = TransformKind> = {
  [K in Kind]: TransformParameters[K] & {
    kind: K;
    /** The size of the image before the transform. */
    inputSize: Size;
    /** Set if the `read` stage applied it. Such transforms come first in a list. */
    appliedOnRead?: boolean;
  };
}[Kind];

/** A pixel grid, with the transforms that lead to it from the source frame, in the order applied. */
export interface Grid extends Size {
  transforms: Transform[];
}

/** A B-scan, or a training patch of one. */
export interface Scan {
  image: Plane;
  labels?: Plane;
  /** Micrometres for each pixel of `image`, if known. */
  spacingUm?: { x: number; y: number };
  /** From the source frame to `image`, in the order applied. Training augmentation is not recorded. */
  transforms: Transform[];
  /** The source frame, if the `read` stage applied a transform to it. */
  sourceImage?: Plane;
  /** The steps applied since it was read. */
  preprocessing: PreprocessingStep[];
  /** If set, the network runs on these in place of `image`. */
  tiles?: Tile[];
  subject?: string;
  group?: string;
  /** The maximum width and height in its data set, before preprocessing. */
  largestInSet?: Size;
}

/** The outputs of the two networks of a cascade. Each grid's `transforms` lead to it from the preprocessed scan. */
export interface CascadeOutput {
  /** The first network's maps, at half the columns. */
  retina: Grid & Pick<Prediction, 'probabilities'>;
  /** The strip that is flattened along `baseline`, which is BM in rows of the preprocessed scan. */
  strip: Grid & { baseline: Float64Array; image: Plane; vessels?: Plane };
  /** The CSI's distribution over the strip's rows, for each pair of columns, in the form of strip/posterior.ts. */
  csiCosts: Uint8Array;
}

/** A network's output for a scan, on the grid of the preprocessed scan. Planes hold probabilities times 255. */
export interface Prediction extends Grid {
  /** One map for each target of the model. */
  probabilities: Partial<Record<Target, Plane>>;
  /** From a patch classifier, in place of `probabilities`: one map for each boundary. */
  edges?: Record<keyof Boundaries, Plane>;
  /** From a cascade, in place of `probabilities`, which `getProbabilityMaps` derives from it. */
  cascade?: CascadeOutput;
  /** The half-open range of predicted columns. The default is all columns. */
  columns?: readonly [number, number];
  /** The network's input. */
  image?: Plane;
  /** Time on the device. */
  seconds?: number;
}

export const BOUNDARY_NAMES = ['ilm', 'bm', 'csi'] as const;

/**
 * For each column, the row at which the region below the boundary starts, or NaN where there is no such boundary.
 * Row r is the upper edge of pixel r, so a pixel is below a boundary when its centre is.
 */
export type Boundaries = Record<(typeof BOUNDARY_NAMES)[number], Float64Array>;

/** Bit flags for a column in which a boundary exists but failed quality control. */
export const WITHHELD = { ilm: 1, bm: 2, csi: 4 } as const;

/** The fovea's predicted position. `weight` is the sum of the probabilities in its columns. */
export interface FoveaMark {
  column: number;
  weight: number;
}

/** What a segmentation's probabilities say of its errors, also in the columns that are withheld. */
export interface Uncertainty {
  /** The boundaries before any column was withheld for its SD. NaN where one is absent or cannot be estimated. */
  estimates: Boundaries;
  /** The SD of each estimate, in rows. */
  sd: Boundaries;
  /** For each column, the expected fraction of the choroid's pixels that are misclassified as vessel or stroma. */
  vesselErrorRates?: Float64Array;
}

/** The result for a scan, on the grid of the scan as the `read` stage emitted it. */
export interface Segmentation extends Size {
  boundaries: Boundaries;
  /** Probability times 255. */
  vessels?: Plane;
  /** Set in place of `vessels` when they failed quality control. */
  vesselsUnclear?: boolean;
  /** For each column, the bits of WITHHELD. */
  withheld?: Uint8Array;
  /** Absent for a method without probabilities. */
  uncertainty?: Uncertainty;
  /** With `off`, no value is withheld for its SD. The default is `on` if `withheld` is given, and otherwise `off`. */
  qualityControl?: 'on' | 'off';
  fovea?: FoveaMark;
  /** The targets that the method predicts, whether or not it found them. */
  targets: Target[];
  prediction?: Prediction;
  /** Time for the network and the boundary search together. */
  seconds?: number;
}

export const unprocessedScan = (image: Plane, labels?: Plane): Scan => ({
  image,
  labels,
  preprocessing: [],
  transforms: [],
});

export const getScanGrid = ({ image: { width, height }, transforms }: Scan): Grid => ({ width, height, transforms });
