import { asImageShape, type ConvGeometry, type Pair, type Shape } from '../program.ts';
import type { GraphWriter } from './graph-writer.ts';

// Images here are NCHW values. Filters are HWIO values, and all shapes are in the program's order.

const BEFORE_START = -(2 ** 31);
export const toOnnxPads = ([rows, columns]: readonly [Pair, Pair]) => [rows[0], columns[0], rows[1], columns[1]];
export const createRange = (count: number) => Array.from({ length: count }, (_, index) => index);

/** Emits ONNX's Conv or an equivalent. The filter and `shape` are OIHW. */
export type Convolver = (image: string, filter: string, shape: Shape, attributes: Record<string, Shape>) => string;

export const createStandardConvolver =
  (graph: GraphWriter): Convolver =>
  (image, filter, _, attributes) =>
    graph.addOp('Conv', [image, filter], attributes);

const transposeFilter = (graph: GraphWriter, filter: string, shape: Shape, order: number[]) =>
  [graph.transpose(filter, order), order.map((axis) => shape[axis]!)] as const;

export function emitConvolution(
  graph: GraphWriter,
  convolver: Convolver,
  [image, filter]: [string, string],
  filterShape: Shape,
  { strides, dilations, padding }: ConvGeometry,
): string {
  return convolver(image, ...transposeFilter(graph, filter, filterShape, [3, 2, 0, 1]), {
    strides,
    dilations,
    pads: toOnnxPads(padding),
  });
}

export function computeInputGradient(
  graph: GraphWriter,
  convolver: Convolver,
  [dy, filter]: [string, string],
  shapes: { dy: Shape; filter: Shape; image: Shape },
  { strides, dilations, padding }: ConvGeometry,
): string {
  const getFilterExtent = (axis: 0 | 1) => (shapes.filter[axis]! - 1) * dilations[axis];
  const getComplementPadding = (axis: 0 | 1): Pair => [
    getFilterExtent(axis) - padding[axis][0],
    getFilterExtent(axis) - padding[axis][1],
  ];
  const pads = toOnnxPads([getComplementPadding(0), getComplementPadding(1)]);
  if (strides[0] === 1 && strides[1] === 1 && pads.every((amount) => amount >= 0)) {
    // Conv with a spatially flipped filter is much faster than ConvTranspose.
    const flipped = graph.slice(filter, [0, 1], [-1, -1], [BEFORE_START, BEFORE_START], [-1, -1]);
    return convolver(dy, ...transposeFilter(graph, flipped, shapes.filter, [2, 3, 0, 1]), { dilations, pads });
  }
  const transposedConvolution = graph.addOp('ConvTranspose', [dy, graph.transpose(filter, [3, 2, 0, 1])], {
    strides,
    dilations,
  });
  const getMissingLength = (axis: 0 | 1) =>
    shapes.image[axis + 1]! +
    padding[axis][0] -
    ((shapes.dy[axis + 1]! - 1) * strides[axis] + getFilterExtent(axis) + 1);
  return graph.pad(
    transposedConvolution,
    [0, 0, -padding[0][0], -padding[1][0]],
    [0, 0, getMissingLength(0), getMissingLength(1)],
  );
}

/** Returns `length` columns starting at `start`. Columns outside the image are zero. */
function shiftColumns(graph: GraphWriter, image: string, width: number, start: number, length: number): string {
  if (start >= width || start + length <= 0)
    return graph.slice(graph.pad(image, [0, 0, 0, length], [0, 0, 0, 0]), [3], [0], [length]);
  return graph.pad(image, [0, 0, 0, -start], [0, 0, 0, start + length - width]);
}

/** Gathers the given `rows`. Rows outside the image are zero. */
function gatherRows(graph: GraphWriter, image: string, height: number, rows: number[]): string {
  if (rows.length === height && rows.every((row, index) => row === index)) return image;
  const rowIndices = rows.map((row) => (row >= 0 && row < height ? row : height));
  return graph.addOp('Gather', [graph.pad(image, [0, 0, 0, 0], [0, 0, 1, 0]), graph.addIntegers(rowIndices)], {
    axis: 2,
  });
}

/** Sums, over the batch and all pixels, the product of each plane in `left` with each plane in `right`. */
function correlatePlanes(graph: GraphWriter, left: string, right: string, pixelCount: number): string {
  const flattenPlanes = (image: string) => graph.reshape(image, [0, -1, pixelCount]);
  const products = graph.addOp('MatMul', [flattenPlanes(left), graph.transpose(flattenPlanes(right), [0, 2, 1])]);
  return graph.addOp('ReduceSum', [products, graph.addIntegers([0])]);
}

/** ONNX has no filter-gradient op, so this uses matrix products of shifted copies. */
export function computeFilterGradient(
  graph: GraphWriter,
  [image, dy]: [string, string],
  shapes: { dy: Shape; filter: Shape; image: Shape },
  { strides, dilations, padding }: ConvGeometry,
): string {
  const [rows, columns, inChannels, outChannels] = asImageShape(shapes.filter);
  const [, height, width] = asImageShape(shapes.image);
  const [, outHeight, outWidth] = asImageShape(shapes.dy);

  // With few input channels, copying the image for every filter tap is cheap.
  const hasFewChannels = rows * columns * inChannels < 2 * outChannels && rows * columns > 1;
  if (strides[0] === 1 && strides[1] === 1 && !hasFewChannels) {
    // Shifting the image sideways and the gradient vertically takes rows + columns copies, not rows x columns.
    const listGradientRows = (y: number) => createRange(height).map((row) => row + padding[0][0] - y * dilations[0]);
    const gradients = gatherRows(graph, dy, outHeight, createRange(rows).flatMap(listGradientRows));
    const products = createRange(columns).map((x) => {
      const images = shiftColumns(graph, image, width, x * dilations[1] - padding[1][0], outWidth);
      return correlatePlanes(graph, gradients, images, height * outWidth);
    });
    const taps = graph.reshape(graph.addOp('Concat', products, { axis: 2 }), [outChannels, -1]);
    return graph.reshape(graph.transpose(taps, [1, 0]), shapes.filter);
  }

  const padded = graph.pad(image, [0, 0, padding[0][0], padding[1][0]], [0, 0, padding[0][1], padding[1][1]]);
  const taps = createRange(rows * columns).map((tap) => {
    const [top, left] = [Math.floor(tap / columns) * dilations[0], (tap % columns) * dilations[1]];
    const ends = [top + (outHeight - 1) * strides[0] + 1, left + (outWidth - 1) * strides[1] + 1];
    return graph.slice(padded, [2, 3], [top, left], ends, strides);
  });
  const stacked = graph.addOp('Concat', taps, { axis: 1 });
  return graph.reshape(correlatePlanes(graph, stacked, dy, outHeight * outWidth), shapes.filter);
}
