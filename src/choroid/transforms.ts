// A scan has three grids: the source frame's, the read grid (after the `read` stage, which may crop), and its current
// one (after preprocessing). Predictions are on the current grid, segmentations on the read grid, and output files on
// the source grid.
import { clamp, cropPlane, type Plane, type Rectangle, type Size } from '../imaging/plane.ts';
import { invertGrid, resampleImage } from '../imaging/resample.ts';
import { enlargeImage, shrinkImage, shrinkLabels, toShrunkCoordinate, type ShrinkFactor } from '../imaging/resize.ts';
import { shiftColumns } from '../imaging/shift-columns.ts';
import { RunError } from '../util/errors.ts';
import {
  getScanGrid,
  type Boundaries,
  type Grid,
  type Scan,
  type Segmentation,
  type Transform,
  type TransformKind,
  type Uncertainty,
} from './scan.ts';

/** Maps data from one grid back to an earlier one. */
export interface InverseMapping {
  /** The pixels of the earlier grid for each pixel of the later one. */
  scale: { x: number; y: number };
  /** `rows` has a row for each column, or NaN. Columns that the later grid does not cover get NaN. */
  mapLine(rows: Float64Array): Float64Array;
  /** Like `mapLine`, for a quantity that is not a position. Its unit does not change. */
  mapValues(values: Float64Array): Float64Array;
  /** `flags` has a byte for each column. Columns that the later grid does not cover get 0. */
  mapFlags(flags: Uint8Array): Uint8Array;
  /** `column` is a fractional position, with pixel centres at integers. */
  mapColumn(column: number): number;
  /** Pixels that the later grid does not cover get 0. */
  mapPlane(plane: Plane): Plane;
}

/** Linear interpolation at the fractional column `x`. Where one neighbour is NaN, `fallback` gives the value. */
function interpolateColumns(values: Float64Array, x: number, fallback: number): number {
  const interpolated = values[Math.floor(x)]! * (1 - (x % 1)) + values[Math.ceil(x)]! * (x % 1);
  return Number.isNaN(interpolated) ? fallback : interpolated;
}

/** `mapRow` converts a row, given the column of the earlier grid. `mapLine` follows from it and `mapValues`. */
type InverseDefinition = Omit<InverseMapping, 'mapLine'> & { mapRow(row: number, column: number): number };

/** To add a kind of transform, add its parameters to `TransformParameters` and its inverse here. */
const INVERSES: { [Kind in TransformKind]: (transform: Transform<Kind>) => InverseDefinition } = {
  crop: ({ inputSize: { width, height }, left, top }) => ({
    scale: { x: 1, y: 1 },
    mapRow: (row) => row + top,
    mapValues: (values) => new Float64Array(width).map((_, x) => values[x - left] ?? NaN),
    mapFlags: (flags) => new Uint8Array(width).map((_, x) => flags[x - left] ?? 0),
    mapColumn: (column) => column + left,
    mapPlane: (plane) => cropPlane(plane, { left: -left, top: -top, width, height }),
  }),
  shrink: ({ inputSize, factor }) => ({
    scale: factor,
    mapRow: (row) => row * factor.y,
    mapValues: (values) =>
      new Float64Array(inputSize.width).map((_, x) =>
        interpolateColumns(values, toShrunkCoordinate(x, factor.x, values.length), values[Math.floor(x / factor.x)]!),
      ),
    mapFlags: (flags) => new Uint8Array(inputSize.width).map((_, x) => flags[Math.floor(x / factor.x)]!),
    mapColumn: (column) => (column + 0.5) * factor.x - 0.5,
    mapPlane: (plane) => enlargeImage(plane, factor, inputSize),
  }),
  resample({ inputSize, grid }) {
    const toGridColumn = (x: number) => (x + 0.5 - grid.left) / grid.stepX - 0.5;
    const mapValue = (values: Float64Array, x: number) => {
      const neighbours = [values[Math.floor(x)], values[Math.ceil(x)]];
      return interpolateColumns(values, x, neighbours.find(Number.isFinite) ?? NaN);
    };
    return {
      scale: { x: Math.abs(grid.stepX), y: grid.stepY },
      mapRow: (row) => grid.top + row * grid.stepY,
      mapValues: (values) => new Float64Array(inputSize.width).map((_, x) => mapValue(values, toGridColumn(x))),
      mapFlags: (flags) => new Uint8Array(inputSize.width).map((_, x) => flags[Math.round(toGridColumn(x))] ?? 0),
      mapColumn: (column) => grid.left + (column + 0.5) * grid.stepX - 0.5,
      mapPlane: (plane) => resampleImage(plane, invertGrid(grid, inputSize)),
    };
  },
  columnShift: ({ inputSize, offsets }) => ({
    scale: { x: 1, y: 1 },
    mapRow: (row, column) => row + offsets[column]!,
    mapValues: (values) => values,
    mapFlags: (flags) => flags,
    mapColumn: (column) => column,
    mapPlane: (plane) =>
      shiftColumns(
        plane,
        offsets.map((offset) => -offset),
        inputSize.height,
      ),
  }),
};

function invertTransform<Kind extends TransformKind>(transform: Transform<Kind>): InverseMapping {
  const inverse = INVERSES[transform.kind](transform);
  return { ...inverse, mapLine: (rows) => inverse.mapValues(rows).map(inverse.mapRow) };
}

/** The composed inverse of a list of transforms. */
export interface GridMapping extends InverseMapping {
  /** The size of the grid that it maps to. */
  size: Size;
  /** Maps the half-open range of columns from `start` to `end`. */
  mapColumnRange(start: number, end: number): [number, number];
}

/** Undoes all transforms of `grid`, last to first. */
export function mapToSource({ width, height, transforms }: Grid): GridMapping {
  const inverses = transforms.map((transform) => invertTransform(transform)).toReversed();
  const mapColumn = (column: number) => inverses.reduce((value, inverse) => inverse.mapColumn(value), column);
  return {
    size: transforms[0]?.inputSize ?? { width, height },
    scale: inverses.reduce(({ x, y }, { scale }) => ({ x: x * scale.x, y: y * scale.y }), { x: 1, y: 1 }),
    mapLine: (rows) => inverses.reduce((value, inverse) => inverse.mapLine(value), rows),
    mapValues: (values) => inverses.reduce((value, inverse) => inverse.mapValues(value), values),
    mapFlags: (flags) => inverses.reduce((value, inverse) => inverse.mapFlags(value), flags),
    mapPlane: (plane) => inverses.reduce((value, inverse) => inverse.mapPlane(value), plane),
    mapColumn,
    mapColumnRange(start, end) {
      const [first, second] = [mapColumn(start - 0.5) + 0.5, mapColumn(end - 0.5) + 0.5];
      return [Math.min(first, second), Math.max(first, second)];
    },
  };
}

/** Undoes the transforms of preprocessing, and keeps those of the `read` stage. */
export const mapToReadGrid = ({ width, height, transforms }: Grid): GridMapping =>
  mapToSource({ width, height, transforms: transforms.filter(({ appliedOnRead }) => !appliedOnRead) });

/**
 * Maps boundaries from `grid` to the read grid, rounded to 0.01 rows. A boundary that is not given is NaN in all
 * columns. The ILM and the CSI are clamped to BM where they would cross it.
 */
export function mapBoundariesToReadGrid(boundaries: Partial<Boundaries>, grid: Grid): Boundaries {
  const { size, mapLine } = mapToReadGrid(grid);
  const mapBoundary = (rows?: Float64Array) =>
    rows
      ? mapLine(rows).map((row) => Math.round(clamp(row, 0, size.height) * 100) / 100)
      : new Float64Array(size.width).fill(NaN);
  const [ilm, bm, csi] = [mapBoundary(boundaries.ilm), mapBoundary(boundaries.bm), mapBoundary(boundaries.csi)];
  bm.forEach((row, column) => {
    if (ilm[column]! > row) ilm[column] = row;
    if (csi[column]! < row) csi[column] = row;
  });
  return { ilm, bm, csi };
}

const mapEachBoundary = ({ ilm, bm, csi }: Boundaries, map: (rows: Float64Array) => Float64Array): Boundaries => ({
  ilm: map(ilm),
  bm: map(bm),
  csi: map(csi),
});

/** Maps everything in `uncertainty` but its estimates, for which the caller gives the mapped lines. */
export function mapUncertainty(
  { sd, vesselErrorRates }: Uncertainty,
  estimates: Boundaries,
  { mapValues, scale }: InverseMapping,
): Uncertainty {
  return {
    estimates,
    sd: mapEachBoundary(sd, (rows) => mapValues(rows).map((value) => value * scale.y)),
    vesselErrorRates: vesselErrorRates && mapValues(vesselErrorRates),
  };
}

export function assertSameGrid({ image }: Scan, { width, height }: Segmentation): void {
  if (image.width === width && image.height === height) return;
  throw new RunError(
    `The scan is ${image.width} x ${image.height}, but its segmentation is ${width} x ${height}. Take the "scan" input from the read stage, before any preprocessing.`,
  );
}

/**
 * Returns the source frame, `segmentation` on its grid, and the half-open range of its columns that `scan` covers.
 * `scan` must be as the `read` stage emitted it.
 */
export function mapSegmentationToSource(
  scan: Scan,
  segmentation: Segmentation,
): { image: Plane; segmentation: Segmentation; span: [number, number] } {
  assertSameGrid(scan, segmentation);
  const mapping = mapToSource(getScanGrid(scan));
  const { size, mapLine, mapFlags, mapColumn, mapColumnRange, mapPlane } = mapping;
  const { boundaries, vessels, withheld, fovea, uncertainty } = segmentation;
  return {
    image: scan.sourceImage ?? scan.image,
    segmentation: {
      ...segmentation,
      ...size,
      boundaries: mapEachBoundary(boundaries, mapLine),
      uncertainty: uncertainty && mapUncertainty(uncertainty, mapEachBoundary(uncertainty.estimates, mapLine), mapping),
      vessels: vessels && mapPlane(vessels),
      withheld: withheld && mapFlags(withheld),
      fovea: fovea && { ...fovea, column: mapColumn(fovea.column) },
    },
    span: mapColumnRange(0, scan.image.width),
  };
}

const getSize = ({ width, height }: Size): Size => ({ width, height });

/** Replaces the planes of `scan` by the result of `transform`, records it, and scales `spacingUm` to match. */
export function recordTransform(scan: Scan, transform: Transform, planes: Pick<Scan, 'image' | 'labels'>): Scan {
  const { scale } = invertTransform(transform);
  return {
    ...scan,
    ...planes,
    spacingUm: scan.spacingUm && { x: scan.spacingUm.x * scale.x, y: scan.spacingUm.y * scale.y },
    transforms: [...scan.transforms, transform],
    ...(transform.appliedOnRead && { sourceImage: scan.sourceImage ?? scan.image }),
  };
}

export function cropScanOnRead(scan: Scan, rectangle: Rectangle): Scan {
  const { image, labels } = scan;
  return recordTransform(
    scan,
    { kind: 'crop', inputSize: getSize(image), left: rectangle.left, top: rectangle.top, appliedOnRead: true },
    { image: cropPlane(image, rectangle), labels: labels && cropPlane(labels, rectangle) },
  );
}

export function shrinkScan(scan: Scan, factor: ShrinkFactor): Scan {
  if (factor.x * factor.y === 1) return scan;
  const { image, labels, transforms } = scan;
  const shrunk = recordTransform(
    scan,
    { kind: 'shrink', inputSize: getSize(image), factor },
    { image: shrinkImage(image, factor), labels: labels && shrinkLabels(labels, factor) },
  );
  const previous = transforms.at(-1);
  if (previous?.kind !== 'shrink') return shrunk;
  // Consecutive shrinks are recorded as one, so that their inverse interpolates once.
  const combinedFactor = { x: previous.factor.x * factor.x, y: previous.factor.y * factor.y };
  return { ...shrunk, transforms: [...transforms.slice(0, -1), { ...previous, factor: combinedFactor }] };
}
