import type { Random } from '../util/random.ts';
import type { Rectangle, Size } from './plane.ts';

/** Output pixels from one node of a mesh to the next. */
export const MESH_SPACING = 16;

/** The source coordinates of every MESH_SPACING-th output pixel. Pixel centres have integer coordinates. */
export interface Mesh extends Size {
  columns: number;
  x: Float64Array;
  y: Float64Array;
}

/** A geometric transform about the centre of a rectangle. */
export interface Distortion {
  flip: boolean;
  /** Radians. */
  rotation: number;
  /** Downward shift in rows per column. */
  shear: number;
  /** Above 1 magnifies. */
  zoomX: number;
  zoomY: number;
  /** An extra displacement in source pixels, as a function of the output pixel. */
  displace?: (column: number, row: number) => readonly [number, number];
}

export const IDENTITY_DISTORTION: Distortion = { flip: false, rotation: 0, shear: 0, zoomX: 1, zoomY: 1 };

const smoothStep = (t: number) => t * t * (3 - 2 * t);

/** Random displacements of up to `amplitude` pixels at knots `spacing` pixels apart, interpolated with smoothstep. */
export function createElasticField(
  size: Size,
  amplitude: number,
  spacing: number,
  random: Random,
): Distortion['displace'] {
  const countKnots = (length: number) => Math.ceil((length + MESH_SPACING) / spacing) + 2;
  const columns = countKnots(size.width);
  const sampleDisplacements = () =>
    Array.from({ length: columns * countKnots(size.height) }, () => random.within(amplitude));
  const [dx, dy] = [sampleDisplacements(), sampleDisplacements()];
  return (column, row) => {
    const left = Math.floor(column / spacing);
    const top = Math.floor(row / spacing);
    const weightX = smoothStep(column / spacing - left);
    const weightY = smoothStep(row / spacing - top);
    const index = top * columns + left;
    const interpolateRow = (values: number[], start: number) =>
      values[start]! * (1 - weightX) + values[start + 1]! * weightX;
    const interpolateKnots = (values: number[]) =>
      interpolateRow(values, index) * (1 - weightY) + interpolateRow(values, index + columns) * weightY;
    return [interpolateKnots(dx), interpolateKnots(dy)];
  };
}

export function createMesh({ left, top, width, height }: Rectangle, distortion: Distortion): Mesh {
  const { flip, rotation, shear, zoomX, zoomY, displace } = distortion;
  const [columns, rows] = [Math.ceil(width / MESH_SPACING) + 1, Math.ceil(height / MESH_SPACING) + 1];
  const [x, y] = [new Float64Array(columns * rows), new Float64Array(columns * rows)];
  const [cos, sin] = [Math.cos(rotation), Math.sin(rotation)];
  const [centreX, centreY] = [(width - 1) / 2, (height - 1) / 2];
  for (let node = 0; node < x.length; node++) {
    const [column, row] = [(node % columns) * MESH_SPACING, Math.floor(node / columns) * MESH_SPACING];
    const u = ((column - centreX) * (flip ? -1 : 1)) / zoomX;
    const v = (row - centreY) / zoomY - shear * u;
    const [dx, dy] = displace?.(column, row) ?? [0, 0];
    x[node] = left + centreX + u * cos - v * sin + dx;
    y[node] = top + centreY + u * sin + v * cos + dy;
  }
  return { width, height, columns, x, y };
}
