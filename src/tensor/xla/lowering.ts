import type { Lowering } from '../lowering.ts';
import { DROPPED_BITS, KEY_FACTOR, KEY_LIMIT, HASH_ROUNDS, computeStreamOffset } from '../noise.ts';
import { countElements, type Shape } from '../program.ts';
import { createConvolutionRules } from './convolution.ts';
import { createScanRule } from './loop.ts';
import { formatIntegerArray, type ElementType, type ModuleWriter, type Value } from './module-writer.ts';
import { splitIntoCells, createPoolingRules } from './pooling.ts';

const SWAP_INNER_AXES = [0, 1, 3, 2, 4, 5];

export function createXlaLowering(module: ModuleWriter, precision: ElementType): Lowering<Value> {
  const createElementwiseRule = (name: string) => (operands: Value[], _: unknown, shape: Shape) =>
    module.emitElementwise(name, operands, shape);

  const emitMean = (x: Value, axes: readonly number[]) => {
    const total = module.reduce('add', x, axes);
    return module.emitElementwise('divide', [total, countElements(x.shape) / countElements(total.shape)], total.shape);
  };

  return {
    ...createConvolutionRules(module, precision),
    ...createPoolingRules(module),
    scan: createScanRule(module, () => createXlaLowering(module, precision)),
    constant: (_, { values }, shape) => module.emitConstant(values, shape),
    neg: createElementwiseRule('negate'),
    exp: createElementwiseRule('exponential'),
    log: createElementwiseRule('log'),
    sqrt: createElementwiseRule('sqrt'),
    rsqrt: createElementwiseRule('rsqrt'),
    floor: createElementwiseRule('floor'),
    relu: ([x], _, shape) => module.emitElementwise('maximum', [x, 0], shape),
    sigmoid: createElementwiseRule('logistic'),
    tanh: createElementwiseRule('tanh'),
    add: createElementwiseRule('add'),
    sub: createElementwiseRule('subtract'),
    mul: createElementwiseRule('multiply'),
    div: createElementwiseRule('divide'),
    maximum: createElementwiseRule('maximum'),
    greater(operands, _, shape) {
      const direction = '{comparison_direction = #stablehlo<comparison_direction GT>}';
      return module.convert(module.emitElementwise('compare', operands, shape, direction, 'i1'), 'f32');
    },
    sum: ([x], { axes }, shape) => module.reshape(module.reduce('add', x, axes), shape),
    mean: ([x], { axes }, shape) => module.reshape(emitMean(x, axes), shape),
    max: ([x], { axes }, shape) => module.reshape(module.reduce('maximum', x, axes), shape),

    broadcast: ([x], _, shape) => module.broadcast(x, shape),
    reshape: ([x], _, shape) => module.reshape(x, shape),
    transpose: ([x], { order }) => module.transpose(x, order),
    concat: (parts, { axis }, shape) => module.emitOp('concatenate', parts, shape, `{dimension = ${axis} : i64}`),
    slice([x], { begin }, shape) {
      const limits = formatIntegerArray(begin.map((start, axis) => start + shape[axis]!));
      const strides = formatIntegerArray(shape.map(() => 1));
      const attributes = `{start_indices = ${formatIntegerArray(begin)}, limit_indices = ${limits}, strides = ${strides}}`;
      return module.emitOp('slice', [x], shape, attributes);
    },
    pad([x], { padding }, shape) {
      const formatEdgePadding = (index: 0 | 1) => formatIntegerArray(padding.map((pair) => pair[index]));
      const interior = formatIntegerArray(padding.map(() => 0));
      const attributes = `{edge_padding_low = ${formatEdgePadding(0)}, edge_padding_high = ${formatEdgePadding(1)}, interior_padding = ${interior}}`;
      return module.emitOp('pad', [x, module.emitScalar(0)], shape, attributes);
    },

    matmul([a, b], { transposed }, shape) {
      const axes = `[${transposed[0] ? 0 : 1}] x [${transposed[1] ? 1 : 0}]`;
      const precisionConfig = precision === 'f32' ? ', precision = [HIGHEST, HIGHEST]' : '';
      return module.emit(
        `stablehlo.dot_general ${a.name}, ${b.name}, contracting_dims = ${axes}${precisionConfig}`,
        [a, b],
        shape,
      );
    },
    uniform([key], { stream }, shape) {
      const flat = [countElements(shape)];
      const applyUnsigned = (name: string, x: Value, operand: Value | number) =>
        module.emitElementwise(
          name,
          [x, typeof operand === 'number' ? module.emitUnsigned(operand) : operand],
          flat,
          '',
          'ui32',
        );
      const start = applyUnsigned(
        'add',
        applyUnsigned('multiply', module.convert(key, 'ui32'), KEY_FACTOR),
        computeStreamOffset(stream),
      );
      const hashed = HASH_ROUNDS.reduce(
        (x, { shift, factor }) =>
          applyUnsigned('multiply', applyUnsigned('xor', x, applyUnsigned('shift_right_logical', x, shift)), factor),
        applyUnsigned('add', module.emitOp('iota', [], flat, '{iota_dimension = 0 : i64}', 'ui32'), start),
      );
      const highBits = module.convert(applyUnsigned('shift_right_logical', hashed, DROPPED_BITS), 'f32');
      return module.reshape(module.emitElementwise('divide', [highBits, KEY_LIMIT], flat), shape);
    },

    upsample: ([x], { factor }, shape) =>
      module.reshape(module.broadcast(x, splitIntoCells(shape, factor), [0, 1, 3, 5]), shape),
    depthToSpace([x], { factor }, shape) {
      const blocks = module.reshape(x, [...x.shape.slice(0, 3), factor, factor, shape[3]!]);
      return module.reshape(module.transpose(blocks, SWAP_INNER_AXES), shape);
    },
    spaceToDepth: ([x], { factor }, shape) =>
      module.reshape(module.transpose(module.reshape(x, splitIntoCells(x.shape, factor)), SWAP_INNER_AXES), shape),
  };
}
