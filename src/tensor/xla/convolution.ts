import type { Lowering } from '../lowering.ts';
import type { ConvGeometry, Pair, Shape } from '../program.ts';
import { formatIntegerArray, type ElementType, type ModuleWriter, type Value } from './module-writer.ts';

interface Window {
  stride: Pair;
  pad: readonly Pair[];
  lhs_dilate: Pair;
  rhs_dilate: Pair;
}

const AXES = [0, 1] as const;

/** Convolution and its gradients, computed in `precision` and returned as float32. */
export function createConvolutionRules(
  module: ModuleWriter,
  precision: ElementType,
): Pick<Lowering<Value>, 'conv' | 'convInputGradient' | 'convFilterGradient'> {
  // By default, a GPU rounds float32 operands to TF32, which has 10 mantissa bits.
  const precisionConfig =
    precision === 'f32' ? ', precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]' : '';

  function emitConvolution(operands: [Value, Value], dimensionNumbers: string, window: Window, shape: Shape): Value {
    const narrowed = operands.map((operand) => module.convert(operand, precision));
    const fields = Object.entries(window).map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
    const text =
      `stablehlo.convolution(${narrowed.map(({ name }) => name).join(', ')}) dim_numbers = ${dimensionNumbers}, ` +
      `window = {${fields.join(', ')}} {batch_group_count = 1 : i64, feature_group_count = 1 : i64${precisionConfig}}`;
    return module.convert(module.emit(text, narrowed, shape, precision), 'f32');
  }

  /** The gradient of a 1 x 1 filter, as a matrix product of the strided input pixels and `dy`. */
  function computePointwiseGradient(x: Value, dy: Value, strides: Pair, shape: Shape): Value {
    const window = `{start_indices = ${formatIntegerArray([0, 0, 0, 0])}, limit_indices = ${formatIntegerArray(x.shape)}, strides = ${formatIntegerArray([1, ...strides, 1])}}`;
    const sampledPixels = module.emitOp('slice', [x], dy.shape.with(3, x.shape[3]!), window);
    const [a, b] = [sampledPixels, dy].map((operand) => module.convert(operand, precision)) as [Value, Value];
    const text = `stablehlo.dot_general ${a.name}, ${b.name}, contracting_dims = [0, 1, 2] x [0, 1, 2]${precision === 'f32' ? ', precision = [HIGHEST, HIGHEST]' : ''}`;
    return module.reshape(module.emit(text, [a, b], shape.slice(2)), shape);
  }

  /** Per axis: the dilated filter's size minus 1, the leading padding, and the trailing padding that the last window reads. */
  function computeExtents(image: Shape, filter: Shape, dy: Shape, { strides, dilations, padding }: ConvGeometry) {
    return AXES.map((axis) => {
      const filterSpan = (filter[axis]! - 1) * dilations[axis];
      const before = padding[axis][0];
      return {
        filterSpan,
        before,
        after: (dy[axis + 1]! - 1) * strides[axis] + filterSpan + 1 - before - image[axis + 1]!,
      };
    });
  }

  return {
    conv([x, filter], { strides, dilations, padding }, shape) {
      const window: Window = { stride: strides, pad: padding, lhs_dilate: [1, 1], rhs_dilate: dilations };
      return emitConvolution([x, filter], '[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]', window, shape);
    },
    convInputGradient([dy, filter], geometry, shape) {
      const reversedFilter = module.emitOp(
        'reverse',
        [filter],
        filter.shape,
        `{dimensions = ${formatIntegerArray(AXES)}}`,
      );
      const pad = computeExtents(shape, filter.shape, dy.shape, geometry).map(({ filterSpan, before, after }): Pair => [
        filterSpan - before,
        filterSpan - after,
      ]);
      const window: Window = { stride: [1, 1], pad, lhs_dilate: geometry.strides, rhs_dilate: geometry.dilations };
      return emitConvolution([dy, reversedFilter], '[b, 0, 1, f]x[0, 1, o, i]->[b, 0, 1, f]', window, shape);
    },
    convFilterGradient([x, dy], geometry, shape) {
      // For some 1 x 1 filters, the cuDNN algorithm that XLA finds fastest intermittently returns incorrect values.
      if (shape[0] === 1 && shape[1] === 1 && geometry.padding.flat().every((rows) => rows === 0))
        return computePointwiseGradient(x, dy, geometry.strides, shape);
      const pad = computeExtents(x.shape, shape, dy.shape, geometry).map(({ before, after }): Pair => [before, after]);
      const window: Window = { stride: geometry.dilations, pad, lhs_dilate: [1, 1], rhs_dilate: geometry.strides };
      return emitConvolution([x, dy], '[f, 0, 1, b]x[i, 0, 1, o]->[0, 1, b, f]', window, shape);
    },
  };
}
