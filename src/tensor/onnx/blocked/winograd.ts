// Winograd's F(8, 3) on the vertical axis only: 8 output rows from 10 row products instead of 24. The horizontal axis
// remains a direct convolution, which ONNX Runtime executes at the CPU's peak throughput.
import { asImageShape, countElements, type ConvGeometry, type Shape } from '../../program.ts';
import { createRange } from '../convolution.ts';
import { NCHWC_DOMAIN, type BlockedImage, type BlockedLayout, type RowIndexer } from './blocked-layout.ts';

const TILE_ROWS = 8;
/** Toom-Cook interpolation points, in addition to infinity. Small values and their reciprocals limit rounding error. */
const POINTS = [1, 0, -1, 1 / 2, -1 / 2, 2, -2, -1 / 4, 4];
const PRODUCT_COUNT = POINTS.length + 1;

/** Cost of copying and transforming one value, in convolution multiplications. Measured with AVX-512. */
const TRANSFORM_COST = 105;
/** Below either threshold, the overhead of the additional operators exceeds the saving. */
const MIN_SAVED_MULTIPLICATIONS = 5e7;
const MIN_WIDTH = 24;

/** The coefficients, lowest first, of the polynomial with these roots. */
const expandPolynomial = (roots: number[]) =>
  roots.reduce((p, root) => [0, ...p].map((shifted, power) => shifted - root * (p[power] ?? 0)), [1]);
const getOtherPoints = (point: number) => POINTS.filter((other) => other !== point);

// The input and filter transforms map rows to each product's factors; the output transform maps products to rows.
const INPUT_TRANSFORM = [
  ...POINTS.map((point) => [...expandPolynomial(getOtherPoints(point)), 0]),
  expandPolynomial(POINTS),
];
const FILTER_TRANSFORM = [
  ...POINTS.map((point) =>
    createRange(3).map((power) => getOtherPoints(point).reduce((x, other) => x / (point - other), point ** power)),
  ),
  [0, 0, 1],
];
const OUTPUT_TRANSFORM = createRange(TILE_ROWS).map((power) => [
  ...POINTS.map((point) => point ** power),
  Number(power === TILE_ROWS - 1),
]);

/** The first row of each tile. A tile consists of every `dilation`-th row. */
const listTileTops = (height: number, dilation: number) =>
  createRange(height).filter((row) => row % (TILE_ROWS * dilation) < dilation);

export function shouldUseWinograd(filter: Shape, { strides, dilations }: ConvGeometry, result: Shape): boolean {
  const [rows, columns, inputs, outputs] = asImageShape(filter);
  const [batch, height, width] = asImageShape(result);
  if (rows !== 3 || countElements(strides) !== 1 || width < MIN_WIDTH) return false;
  const costPerProduct = columns * inputs * outputs + TRANSFORM_COST * (inputs + outputs);
  const saving =
    height * countElements(filter) - listTileTops(height, dilations[0]).length * PRODUCT_COUNT * costPerProduct;
  return batch * width * saving >= MIN_SAVED_MULTIPLICATIONS;
}

/** An image, and the HWIO filter for its channels. */
export interface ConvolutionTerm {
  image: BlockedImage;
  filter: string;
}

/** The sum of the terms' convolutions, and of a bias for each padded channel. */
export function convolveByWinograd(
  layout: BlockedLayout,
  terms: ConvolutionTerm[],
  bias: string | undefined,
  { dilations, padding }: ConvGeometry,
  { columns, shape }: { columns: number; shape: Shape },
): BlockedImage {
  const { graph } = layout;
  const addMatrix = (values: number[][]) =>
    graph.addFloats(Float32Array.from(values.flat()), [values.length, values[0]!.length]);
  const [batch, outHeight, , outputs] = asImageShape(shape);
  const [dilation] = dilations;
  const tops = listTileTops(outHeight, dilation);
  const [, height, width] = asImageShape(terms[0]!.image.shape);
  const rowsOfTiles = tops.map((top) =>
    createRange(PRODUCT_COUNT).map((index) => top - padding[0][0] + index * dilation),
  );
  const isInside = (row: number) => row >= 0 && row < height;
  // Padding rows are gathered from row 0, and get a weight of zero here.
  const weights = rowsOfTiles.flatMap((rows) =>
    INPUT_TRANSFORM.map((factors) => factors.map((factor, index) => (isInside(rows[index]!) ? factor : 0))),
  );
  const inputTransform = graph.reshape(addMatrix(weights), [tops.length, PRODUCT_COUNT, PRODUCT_COUNT]);
  // The product at point 1 has coefficient 1 in every output row, so the bias is added to it.
  const biases = bias ? graph.pad(bias, [0], [(PRODUCT_COUNT - 1) * layout.countPaddedChannels(outputs)]) : '';

  const products = terms.reduce<string | undefined>((sum, { image, filter }) => {
    const inputs = image.shape[3]!;
    const gatheredRows = layout.gatherRows(image, (getRowIndex) =>
      createRange(batch).flatMap((n) =>
        rowsOfTiles
          .flat()
          .flatMap((row) =>
            createRange(layout.countBlocks(inputs)).map((block) => getRowIndex(n, block, isInside(row) ? row : 0)),
          ),
      ),
    );
    const rows = graph.addOp('MatMul', [
      inputTransform,
      graph.reshape(gatheredRows, [batch, tops.length, PRODUCT_COUNT, -1]),
    ]);
    const filters = graph.addOp('MatMul', [addMatrix(FILTER_TRANSFORM), graph.reshape(filter, [3, -1])]);
    const operands = [
      graph.reshape(rows, [batch * tops.length, -1, 1, width]),
      layout.reorderFilter(filters, [1, columns, inputs, outputs], { groups: PRODUCT_COUNT }),
      ...(sum ? ['', sum] : [biases]),
    ];
    const pads = [0, padding[1][0], 0, padding[1][1]];
    return graph.addOp(`${NCHWC_DOMAIN}.Conv`, operands, { group: PRODUCT_COUNT, dilations: [1, dilations[1]], pads });
  }, undefined)!;

  const name = graph.addOp('MatMul', [
    addMatrix(OUTPUT_TRANSFORM),
    graph.reshape(products, [batch * tops.length, PRODUCT_COUNT, -1]),
  ]);
  const getIndex: RowIndexer = (image, block, row) => {
    const [band, within] = [Math.floor(row / (TILE_ROWS * dilation)), row % (TILE_ROWS * dilation)];
    const tile = image * tops.length + band * dilation + (within % dilation);
    return (tile * TILE_ROWS + Math.floor(within / dilation)) * layout.countBlocks(outputs) + block;
  };
  return { name, shape, rowOrder: { count: batch * tops.length * TILE_ROWS * layout.countBlocks(outputs), getIndex } };
}
