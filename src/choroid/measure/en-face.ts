import type { Scale } from '../../formats/scale.ts';
import type { Point } from '../../formats/scans/acquisition.ts';
import { mean } from '../../statistics/descriptive.ts';
import { getAngle, getMidpoint, type FrameMetadata } from '../frame-metadata.ts';
import { interpolateAt } from './profile.ts';

/** A B-scan's line on the fundus, in micrometres, with x to the right and y down. */
export interface Track {
  middle: Point;
  direction: Point;
  /** The column at `middle`. */
  centre: number;
  micronsPerColumn: number;
}

/** The positions of the frames of a volume or a radial set on the fundus. */
export interface EnFaceLayout {
  tracks: Track[];
  /** False if the superior direction is unknown. */
  oriented: boolean;
  /** Returns a function that interpolates `values[frame][column]` at a point, or gives NaN outside the scanned area. */
  createSampler(values: (Float64Array | undefined)[]): (point: Point) => number;
}

const computeDotProduct = (a: Point, b: Point) => a[0] * b[0] + a[1] * b[1];
const subtractPoints = (a: Point, b: Point): Point => [a[0] - b[0], a[1] - b[1]];

export const findNearestColumn = (track: Track, point: Point): number =>
  track.centre + computeDotProduct(subtractPoints(point, track.middle), track.direction) / track.micronsPerColumn;

export function getTrackPoint({ middle, direction, centre, micronsPerColumn }: Track, column: number): Point {
  const offsetUm = (column - centre) * micronsPerColumn;
  return [middle[0] + offsetUm * direction[0], middle[1] + offsetUm * direction[1]];
}

/** A frame to sample, and its position on the interpolation axis. */
interface InterpolationKnot {
  position: number;
  frame: number;
  getColumn(point: Point): number;
}

function createInterpolator(
  knots: InterpolationKnot[],
  getPosition: (point: Point) => number,
): EnFaceLayout['createSampler'] {
  const sorted = knots.toSorted((a, b) => a.position - b.position);
  return (values) => (point) => {
    const position = getPosition(point);
    let [low, high] = [0, sorted.length - 1];
    if (!(position >= sorted[low]!.position && position <= sorted[high]!.position)) return NaN;
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (sorted[middle]!.position <= position) low = middle;
      else high = middle;
    }
    const sampleKnot = ({ frame, getColumn: column }: InterpolationKnot) =>
      values[frame] ? interpolateAt(values[frame], column(point)) : NaN;
    const weight = (position - sorted[low]!.position) / (sorted[high]!.position - sorted[low]!.position) || 0;
    return sampleKnot(sorted[low]!) * (1 - weight) + sampleKnot(sorted[high]!) * weight;
  };
}

function createRasterSampler(tracks: Track[]): EnFaceLayout['createSampler'] {
  const normal: Point = [-tracks[0]!.direction[1], tracks[0]!.direction[0]];
  const knots = tracks.map((track, frame) => ({
    position: computeDotProduct(track.middle, normal),
    frame,
    getColumn: (point: Point) => findNearestColumn(track, point),
  }));
  return createInterpolator(knots, (point) => computeDotProduct(point, normal));
}

/** Each line forms two spokes. A point interpolates its two adjacent spokes, at its own distance from the centre. */
function createRadialSampler(tracks: Track[]): EnFaceLayout['createSampler'] {
  const centre: Point = [mean(tracks.map(({ middle }) => middle[0])), mean(tracks.map(({ middle }) => middle[1]))];
  const knots = tracks.flatMap((track, frame) =>
    [-3, -2, -1, 0, 1, 2, 3].map((halfTurns) => ({
      position: Math.atan2(track.direction[1], track.direction[0]) + halfTurns * Math.PI,
      frame,
      getColumn: (point: Point) =>
        findNearestColumn(track, centre) +
        ((halfTurns % 2 === 0 ? 1 : -1) * Math.hypot(...subtractPoints(point, centre))) / track.micronsPerColumn,
    })),
  );
  return createInterpolator(knots, (point) => Math.atan2(point[1] - centre[1], point[0] - centre[0]));
}

/** Returns undefined if the frames' positions are unknown. */
export function createEnFaceLayout(frames: FrameMetadata[], width: number, scale: Scale): EnFaceLayout | undefined {
  const firstFrame = frames[0]!.manifest?.firstFrame;
  const hasPaths = frames.every(({ course }) => course?.kind === 'line');
  const hasOffsets = frames.every(({ pattern, offsetUm }) => pattern === 'volume' && offsetUm !== undefined);
  if (frames.length < 2 || !(hasPaths || hasOffsets)) return undefined;
  const tracks = frames.map(({ course, offsetUm }): Track => {
    const columns = { centre: (width - 1) / 2, micronsPerColumn: scale.x };
    if (!hasPaths || course?.kind !== 'line')
      return { ...columns, middle: [0, firstFrame === 'inferior' ? -offsetUm! : offsetUm!], direction: [1, 0] };
    const [x, y] = getMidpoint(course);
    return {
      ...columns,
      middle: [x * scale.x, y * scale.x],
      direction: [Math.cos(getAngle(course)), Math.sin(getAngle(course))],
    };
  });
  return {
    tracks,
    oriented: hasPaths || firstFrame !== undefined,
    createSampler: (frames[0]!.pattern === 'radial' ? createRadialSampler : createRasterSampler)(tracks),
  };
}
