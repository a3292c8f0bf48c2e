import { isSameShape, countElements, type Shape } from '../program.ts';
import type { GraphWriter } from './graph-writer.ts';

/** ONNX convolves NCHW (`planar`), so a rank-4 value stays in that layout until an op needs the program's NHWC. */
export interface Value {
  name: string;
  /** In the program's axis order, regardless of `planar`. */
  shape: Shape;
  planar: boolean;
}

const TO_PLANAR = [0, 3, 1, 2];
const FROM_PLANAR = [0, 2, 3, 1];

/** Reorders a list that has an entry for each axis. */
export const permuteToLayout = <T>(list: readonly T[], planar: boolean): readonly T[] =>
  planar ? TO_PLANAR.map((axis) => list[axis]!) : list;

export const mapAxisToLayout = (axis: number, planar: boolean): number => (planar ? FROM_PLANAR[axis]! : axis);

/** Converts `value` to the given layout. A value of rank below 4 is reshaped so that it broadcasts equivalently. */
export function convertLayout(graph: GraphWriter, value: Value, planar: boolean): string {
  if (value.planar === planar || value.shape.length === 0) return value.name;
  if (!planar) return graph.transpose(value.name, FROM_PLANAR);
  if (value.shape.length === 4) return graph.transpose(value.name, TO_PLANAR);
  const shape = [1, 1, 1, ...value.shape].slice(-4);
  return countElements(shape) === shape[3]
    ? graph.reshape(value.name, permuteToLayout(shape, true))
    : graph.transpose(graph.reshape(value.name, shape), TO_PLANAR);
}

/** Whether to combine operands in NCHW. For rank 4, true unless a full-size operand is NHWC and none is NCHW. */
export const prefersPlanar = (operands: Value[], shape: Shape): boolean =>
  shape.length === 4 &&
  (operands.some(({ planar }) => planar) || !operands.some((operand) => isSameShape(operand.shape, shape)));
