import type { Lowering } from '../lowering.ts';
import { asImageShape, countElements, isTiledPooling, type Pair, type PoolGeometry, type Shape } from '../program.ts';
import { formatIntegerArray, type ElementType, type ModuleWriter, type Value } from './module-writer.ts';

/** An image's shape with its rows and columns each split into (cell index, offset in the cell). */
export function splitIntoCells(shape: Shape, size: number): Shape {
  const [batch, height, width, channels] = asImageShape(shape);
  return [batch, height / size, size, width / size, size, channels];
}

const CELL_AXES = [2, 4];

const formatRegion = (body: string, result: ElementType) =>
  `{ ^bb0(%a: tensor<f32>, %b: tensor<f32>): %c = stablehlo.${body}\n stablehlo.return %c : tensor<${result}> }`;

const formatSpatialArray = ([rows, columns]: Pair, otherAxesValue: number) =>
  formatIntegerArray([otherAxesValue, rows, columns, otherAxesValue]);

const formatWindow = ({ size, strides }: PoolGeometry) =>
  `{window_dimensions = ${formatSpatialArray(size, 1)}, window_strides = ${formatSpatialArray(strides, 1)}}`;

export function createPoolingRules(
  module: ModuleWriter,
): Pick<Lowering<Value>, 'maxPool' | 'maxPoolGradient' | 'meanPool' | 'meanPoolGradient'> {
  function emitPooling(name: 'add' | 'maximum', x: Value, geometry: PoolGeometry, shape: Shape): Value {
    if (isTiledPooling(geometry))
      return module.reduce(name, module.reshape(x, splitIntoCells(x.shape, geometry.size[0])), CELL_AXES);
    const start = module.emitScalar(name === 'add' ? 0 : -Infinity);
    return module.emitOp(
      'reduce_window',
      [x, start],
      shape,
      `(${formatRegion(`${name} %a, %b : tensor<f32>`, 'f32')}) ${formatWindow(geometry)}`,
    );
  }

  const divideByWindowArea = (sums: Value, { size }: PoolGeometry) =>
    module.emitElementwise('divide', [sums, countElements(size)], sums.shape);

  return {
    maxPool: ([x], geometry, shape) => emitPooling('maximum', x, geometry, shape),
    meanPool: ([x], geometry, shape) => divideByWindowArea(emitPooling('add', x, geometry, shape), geometry),

    maxPoolGradient([dy, x], geometry, shape) {
      // Comparing with the pooled value would lose gradient: XLA may compute x twice, with different rounding.
      const select = formatRegion('compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>', 'i1');
      const scatter = formatRegion('add %a, %b : tensor<f32>', 'f32');
      return module.emitOp(
        'select_and_scatter',
        [x, dy, module.emitScalar(0)],
        shape,
        `(${select}, ${scatter}) ${formatWindow(geometry)}`,
      );
    },

    meanPoolGradient([dy], geometry, shape) {
      const { size, strides } = geometry;
      const [edge, interior] = [
        formatSpatialArray([size[0] - 1, size[1] - 1], 0),
        formatSpatialArray([strides[0] - 1, strides[1] - 1], 0),
      ];
      const dilatedShape = [shape[0]!, shape[1]! + size[0] - 1, shape[2]! + size[1] - 1, shape[3]!];
      const padding = `{edge_padding_low = ${edge}, edge_padding_high = ${edge}, interior_padding = ${interior}}`;
      const dilated = module.emitOp(
        'pad',
        [divideByWindowArea(dy, geometry), module.emitScalar(0)],
        dilatedShape,
        padding,
      );
      return emitPooling('add', dilated, { size, strides: [1, 1] }, shape);
    },
  };
}
