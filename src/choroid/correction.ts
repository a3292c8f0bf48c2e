// The review page also imports this module, so the page draws exactly the segmentation that is measured.
import { clamp, type Size } from '../imaging/plane.ts';
import { BOUNDARY_NAMES, WITHHELD, type Boundaries, type FoveaMark, type Segmentation } from './scan.ts';

export type BoundaryName = keyof Boundaries;

/** The class of a pixel between BM and the CSI. */
export const TISSUE = { unknown: 0, stroma: 1, vessel: 2 } as const;

/** Bit flags for a column in which a reviewer drew a boundary, or marked the vessels. */
export const EDITED = { ...WITHHELD, vessels: 8 } as const;

/** In JSON form, with null in place of NaN. */
export type SerializedSeries = (number | null)[];
export type SerializedBoundaries = Record<BoundaryName, SerializedSeries>;

export const parseSeries = (values: SerializedSeries): Float64Array =>
  Float64Array.from(values, (value) => value ?? NaN);

/** Returns an object with the result of `create` for each boundary. */
export const createForEachBoundary = <T>(create: (name: BoundaryName) => T): Record<BoundaryName, T> => ({
  ilm: create('ilm'),
  bm: create('bm'),
  csi: create('csi'),
});

/** A frame's automatic segmentation in JSON form. Correction files store it, so its keys are fixed. */
export interface SerializedSegmentation extends Size, Pick<Segmentation, 'qualityControl'> {
  /** The half-open range of segmented columns. It is narrower than `width` if the picture was cropped. */
  span: [number, number];
  boundaries: SerializedBoundaries;
  withheld: number[];
  /** Run-length encoded in row-major order, as pairs of a TISSUE value and a pixel count. It covers the estimates. */
  tissue: number[];
  vesselsUnclear?: boolean;
  fovea?: FoveaMark;
  /** Absent for a method without probabilities, and in a correction of format 1. */
  uncertainty?: { estimates: SerializedBoundaries; sd: SerializedBoundaries; vesselErrorRates?: SerializedSeries };
}

/** In pixels from the image's top left corner, so the centre of column 0 is at 0.5. */
export type Stroke = [x: number, y: number][];

export type Edit =
  | { kind: 'line'; boundary: BoundaryName; points: Stroke }
  /** `absent`: the boundary does not exist. `unclear`: it exists but is not visible. */
  | { kind: 'absent' | 'unclear'; boundary: BoundaryName; points: Stroke }
  | { kind: 'vessel' | 'stroma'; radius: number; points: Stroke }
  | { kind: 'rest-is-stroma' }
  /** Among the frames of a volume, the edit with the latest `time` applies. */
  | { kind: 'fovea'; column: number; time: number };

/** `automatic` is a snapshot of what the reviewer saw, so a later model cannot change a reviewed result. */
export interface Correction {
  automatic: SerializedSegmentation;
  edits: Edit[];
  verdict?: 'accepted' | 'rejected';
}

export interface EditedSegmentation extends Pick<SerializedSegmentation, 'width' | 'height' | 'span'> {
  boundaries: Boundaries;
  withheld: Uint8Array;
  tissue: Uint8Array;
  /** 1 in each column where the reviewer marked the choroid as absent. */
  noChoroid: Uint8Array;
  /** For each column, a union of EDITED flags. */
  edited: Uint8Array;
  /** For each column, the WITHHELD flags of the boundaries that an edit erased or crossed at any time. */
  erased: Uint8Array;
}

export function getReviewStatus({ edits, verdict }: Omit<Correction, 'automatic'>) {
  return verdict !== 'rejected' && edits.length > 0 ? 'corrected' : verdict;
}

export function encodeRuns(values: Uint8Array): number[] {
  const runs: number[] = [];
  for (let start = 0, pixelIndex = 1; pixelIndex <= values.length; pixelIndex++) {
    if (pixelIndex < values.length && values[pixelIndex] === values[start]) continue;
    runs.push(values[start]!, pixelIndex - start);
    start = pixelIndex;
  }
  return runs;
}

function decodeRuns(runs: number[], length: number): Uint8Array {
  const values = new Uint8Array(length);
  for (let index = 0, pixelIndex = 0; index < runs.length; index += 2)
    values.fill(runs[index]!, pixelIndex, (pixelIndex += runs[index + 1]!));
  return values;
}

/** Maps each column that the stroke crosses to its row. If it crosses a column twice, the last crossing applies. */
function getStrokeRows(points: Stroke, { span, height }: EditedSegmentation): Map<number, number> {
  const rows = new Map<number, number>();
  points.forEach(([x, y], index) => {
    const [fromX, fromY] = points[index - 1] ?? [x, y];
    const last = Math.min(span[1] - 1, Math.floor(Math.max(x, fromX)));
    for (let column = Math.max(span[0], Math.floor(Math.min(x, fromX))); column <= last; column++) {
      const fraction = x === fromX ? 1 : clamp((column + 0.5 - fromX) / (x - fromX), 0, 1);
      rows.set(column, clamp(fromY + fraction * (y - fromY), 0, height));
    }
  });
  return rows;
}

/** The existing line is blended into each end of a stroke over this many columns. */
const JOIN_COLUMNS = 6;

function drawLine(result: EditedSegmentation, name: BoundaryName, points: Stroke): void {
  const { boundaries, withheld, noChoroid, edited, erased, height } = result;
  const line = boundaries[name];
  const rows = getStrokeRows(points, result);
  for (const x of rows.keys()) edited[x]! |= EDITED[name];
  for (const [end, direction] of [
    [Math.min(...rows.keys()), -1],
    [Math.max(...rows.keys()), 1],
  ] as const) {
    const step = rows.get(end)! - line[end]!;
    for (let distance = 1; distance < JOIN_COLUMNS; distance++) {
      const row = line[end + direction * distance]! + step * (1 - distance / JOIN_COLUMNS);
      if (Number.isNaN(row)) break;
      rows.set(end + direction * distance, clamp(row, 0, height));
    }
  }
  for (const [x, row] of rows) {
    line[x] = Math.round(100 * row) / 100;
    withheld[x]! &= ~WITHHELD[name];
    if (name !== 'ilm') noChoroid[x] = 0;
    for (const other of BOUNDARY_NAMES) {
      const side = BOUNDARY_NAMES.indexOf(other) - BOUNDARY_NAMES.indexOf(name);
      // A crossed boundary is withheld. Moving it with the stroke would produce a thickness of 0.
      const isCrossed = side !== 0 && side * (boundaries[other][x]! - line[x]) <= 0;
      const isMissing = name !== 'ilm' && other !== 'ilm' && Number.isNaN(boundaries[other][x]);
      if (isCrossed) erased[x]! |= WITHHELD[other];
      if (isCrossed || isMissing) [boundaries[other][x], withheld[x]] = [NaN, withheld[x]! | WITHHELD[other]];
    }
  }
}

function eraseLine(result: EditedSegmentation, name: BoundaryName, points: Stroke, isAbsent: boolean): void {
  const { boundaries, withheld, noChoroid, erased } = result;
  const endsChoroid = isAbsent && name === 'bm';
  for (const x of getStrokeRows(points, result).keys()) {
    for (const erasedName of endsChoroid ? (['bm', 'csi'] as const) : [name]) {
      boundaries[erasedName][x] = NaN;
      erased[x]! |= WITHHELD[erasedName];
      withheld[x] = isAbsent ? withheld[x]! & ~WITHHELD[erasedName] : withheld[x]! | WITHHELD[erasedName];
    }
    if (endsChoroid || (!isAbsent && name !== 'ilm')) noChoroid[x] = Number(endsChoroid);
  }
}

function paintTissue(
  { width, height, tissue, edited }: EditedSegmentation,
  points: Stroke,
  radius: number,
  value: number,
): void {
  points.forEach(([toX, toY], index) => {
    const [fromX, fromY] = points[index - 1] ?? [toX, toY];
    const [dx, dy] = [toX - fromX, toY - fromY];
    const getPixelRange = (a: number, b: number, size: number) =>
      [Math.max(0, Math.floor(Math.min(a, b) - radius)), Math.min(size, Math.max(a, b) + radius)] as const;
    const [[left, right], [top, bottom]] = [getPixelRange(fromX, toX, width), getPixelRange(fromY, toY, height)];
    for (let y = top; y < bottom; y++) {
      for (let x = left; x < right; x++) {
        const [u, v] = [x + 0.5 - fromX, y + 0.5 - fromY];
        const fraction = clamp((u * dx + v * dy) / (dx * dx + dy * dy || 1), 0, 1);
        if ((u - fraction * dx) ** 2 + (v - fraction * dy) ** 2 > radius ** 2) continue;
        tissue[y * width + x] = value;
        edited[x]! |= EDITED.vessels;
      }
    }
  });
}

/** Calls `visit` for each pixel whose centre is between BM and the CSI. */
export function forEachChoroidPixel(
  { width, boundaries: { bm, csi } }: { width: number; boundaries: Boundaries },
  visit: (pixelIndex: number, x: number) => void,
) {
  for (let x = 0; x < width; x++) for (let y = Math.ceil(bm[x]! - 0.5); y + 0.5 < csi[x]!; y++) visit(y * width + x, x);
}

function markRestAsStroma(result: EditedSegmentation): void {
  forEachChoroidPixel(result, (pixelIndex, x) => {
    result.tissue[pixelIndex] ||= TISSUE.stroma;
    result.edited[x]! |= EDITED.vessels;
  });
}

export function applyEdits({ automatic, edits }: Correction): EditedSegmentation {
  const { width, height, span } = automatic;
  const result: EditedSegmentation = {
    width,
    height,
    span,
    boundaries: createForEachBoundary((name) => parseSeries(automatic.boundaries[name])),
    withheld: Uint8Array.from(automatic.withheld),
    tissue: decodeRuns(automatic.tissue, width * height),
    noChoroid: new Uint8Array(width),
    edited: new Uint8Array(width),
    erased: new Uint8Array(width),
  };
  for (const edit of edits) {
    if (edit.kind === 'line') drawLine(result, edit.boundary, edit.points);
    else if ('boundary' in edit) eraseLine(result, edit.boundary, edit.points, edit.kind === 'absent');
    else if ('radius' in edit) paintTissue(result, edit.points, edit.radius, TISSUE[edit.kind]);
    else if (edit.kind === 'rest-is-stroma') markRestAsStroma(result);
  }
  return result;
}
