export type Shape = readonly number[];
export type Pair = readonly [number, number];

/** Each pair is (rows, columns), except in `padding`, which has (before, after) for rows and then for columns. */
export interface ConvGeometry {
  strides: Pair;
  dilations: Pair;
  padding: readonly [Pair, Pair];
}

/** Pooling without padding. The last window must end exactly at the image's edge. */
export interface PoolGeometry {
  size: Pair;
  strides: Pair;
}

/** Whether the windows are square and cover the image without overlap. */
export const isTiledPooling = ({ size, strides }: PoolGeometry): boolean =>
  [...size, ...strides].every((value) => value === size[0]);

type NoAttributes = Record<never, never>;

/**
 * Every op and its attributes. Values are float32, images are NHWC and filters HWIO. Binary ops broadcast as NumPy
 * does, comparisons give 0 or 1, and reductions keep their axes at size 1.
 */
export interface Ops {
  constant: { values: Float32Array };
  neg: NoAttributes;
  exp: NoAttributes;
  log: NoAttributes;
  sqrt: NoAttributes;
  rsqrt: NoAttributes;
  floor: NoAttributes;
  relu: NoAttributes;
  sigmoid: NoAttributes;
  tanh: NoAttributes;
  add: NoAttributes;
  sub: NoAttributes;
  mul: NoAttributes;
  div: NoAttributes;
  maximum: NoAttributes;
  greater: NoAttributes;
  sum: { axes: readonly number[] };
  mean: { axes: readonly number[] };
  max: { axes: readonly number[] };
  broadcast: NoAttributes;
  reshape: NoAttributes;
  transpose: { order: readonly number[] };
  concat: { axis: number };
  slice: { begin: readonly number[] };
  pad: { padding: readonly Pair[] };
  /** Product of two matrices, each optionally transposed. */
  matmul: { transposed: readonly [boolean, boolean] };
  /** (key). Values in [0, 1) determined by the key, the stream and the element index: see noise.ts. */
  uniform: { stream: number };
  /**
   * (...sequences, ...constants). A loop along axis 0. The feeds of `body` are the carry, which starts at zero, one
   * element of each sequence, and the constants. Its result is the next carry; the op returns all carries, stacked.
   */
  scan: { body: Program; sequences: number; reverse: boolean };
  /** (image, filter) */
  conv: ConvGeometry;
  /** (output gradient, filter) */
  convInputGradient: ConvGeometry;
  /** (image, output gradient) */
  convFilterGradient: ConvGeometry;
  maxPool: PoolGeometry;
  /** (output gradient, image, pooled image). Tied maxima divide one gradient between them, in any proportion. */
  maxPoolGradient: PoolGeometry;
  meanPool: PoolGeometry;
  /** (output gradient) */
  meanPoolGradient: PoolGeometry;
  upsample: { factor: number };
  depthToSpace: { factor: number };
  spaceToDepth: { factor: number };
}

export type OpName = keyof Ops;

/** Index into the concatenation of a program's state, feeds and nodes. */
export type ValueId = number;

export interface Node<Op extends OpName = OpName> {
  op: Op;
  inputs: ValueId[];
  shape: Shape;
  attributes: Ops[Op];
}

export type HostType = 'float32' | 'uint8';
export type HostArray = Float32Array | Uint8Array;

export interface HostTensor {
  shape: Shape;
  type: HostType;
}

/** A static computation, as plain data that can cross threads. */
export interface Program {
  /** Values that stay on the device between runs. */
  state: Shape[];
  /** Values sent with each run. Bytes are widened on the device. */
  feeds: HostTensor[];
  nodes: Node[];
  /** The next value of each state entry, or none when the state is constant. */
  updates: ValueId[];
  /** Values copied to the host after each run. uint8 results are truncated on the device. */
  results: (HostTensor & { value: ValueId })[];
}

export const countElements = (shape: Shape): number => shape.reduce((size, length) => size * length, 1);

export const isSameShape = (a: Shape, b: Shape): boolean =>
  a.length === b.length && a.every((length, axis) => length === b[axis]);

export const asImageShape = (shape: Shape) => shape as readonly [number, number, number, number];
