import * as tf from '@tensorflow/tfjs-core';
import { countElements, type Ops, type Shape } from '../program.ts';
import { createUntraceableError, type Kernel } from './kernel.ts';
import type { ProgramBuilder, RecordedValue } from './program-builder.ts';

type UnaryOp = 'neg' | 'exp' | 'log' | 'sqrt' | 'rsqrt' | 'floor' | 'relu' | 'sigmoid' | 'tanh';

const recordUnary = (builder: ProgramBuilder, op: UnaryOp, x: RecordedValue) => builder.record(op, [x], x.shape, {});
const subtractFromOne = (builder: ProgramBuilder, x: RecordedValue) => builder.binary('sub', builder.scalar(1), x);
const parseAxes = (x: RecordedValue, axis: number | number[]) => tf.util.parseAxisParam(axis, [...x.shape]);

function recordReduction(
  builder: ProgramBuilder,
  op: 'sum' | 'mean' | 'max',
  x: RecordedValue,
  axes: number[],
): RecordedValue {
  const nonUnitAxes = axes.filter((axis) => x.shape[axis] !== 1).toSorted((a, b) => a - b);
  const shape = x.shape.map((length, axis) => (axes.includes(axis) ? 1 : length));
  return nonUnitAxes.length === 0 ? x : builder.record(op, [x], shape, { axes: nonUnitAxes });
}

const createUnaryKernel =
  (op: UnaryOp): Kernel =>
  (builder, [x]) =>
    recordUnary(builder, op, x);

const createBinaryKernel =
  (op: Parameters<ProgramBuilder['binary']>[0]): Kernel =>
  (builder, [a, b]) =>
    builder.binary(op, a, b);

const createReductionKernel =
  (op: 'sum' | 'mean' | 'max'): Kernel<Partial<tf.SumAttrs & tf.MaxAttrs>> =>
  (builder, [x], { axis, reductionIndices, keepDims }) => {
    const axes = parseAxes(x, (axis ?? reductionIndices)!);
    const reduced = recordReduction(builder, op, x, axes);
    const squeezedShape = x.shape.filter((_, index) => !axes.includes(index));
    return keepDims ? reduced : builder.reshape(reduced, squeezedShape);
  };

const recordGreaterEqual = (builder: ProgramBuilder, a: RecordedValue, b: RecordedValue) =>
  subtractFromOne(builder, builder.binary('greater', b, a));

/** Arithmetic, reduction and shape kernels. A kernel without a corresponding op is decomposed into other ops. */
export const arrayKernels: Record<string, Kernel> = {
  Neg: createUnaryKernel('neg'),
  Exp: createUnaryKernel('exp'),
  Log: createUnaryKernel('log'),
  Sqrt: createUnaryKernel('sqrt'),
  Rsqrt: createUnaryKernel('rsqrt'),
  Floor: createUnaryKernel('floor'),
  Relu: createUnaryKernel('relu'),
  Sigmoid: createUnaryKernel('sigmoid'),
  Tanh: createUnaryKernel('tanh'),
  Add: createBinaryKernel('add'),
  Sub: createBinaryKernel('sub'),
  Multiply: createBinaryKernel('mul'),
  RealDiv: createBinaryKernel('div'),
  Maximum: createBinaryKernel('maximum'),
  Greater: createBinaryKernel('greater'),
  Sum: createReductionKernel('sum'),
  Mean: createReductionKernel('mean'),
  Max: createReductionKernel('max'),

  Uniform: (builder, [key], { shape, stream }: { shape: Shape; stream: number }) =>
    builder.record('uniform', [key], shape, { stream }),
  Scan: (builder, operands, loop: Ops['scan']) => builder.record('scan', operands, operands[0].shape, loop),

  BatchMatMul(builder, operands, { transposeA, transposeB }: tf.BatchMatMulAttrs) {
    if (operands.some(({ shape }) => countElements(shape.slice(0, -2)) !== 1))
      throw createUntraceableError('A product of batches of matrices');
    const [a, b] = operands.map((operand) => builder.reshape(operand, operand.shape.slice(-2))) as [
      RecordedValue,
      RecordedValue,
    ];
    const shape = [a.shape[transposeA ? 1 : 0]!, b.shape[transposeB ? 0 : 1]!];
    const product = builder.record('matmul', [a, b], shape, { transposed: [transposeA, transposeB] });
    return builder.reshape(product, [...operands[0].shape.slice(0, -2), ...shape]);
  },

  AddN: (builder, terms) => terms.reduce((sum, term) => builder.binary('add', sum, term)),
  LessEqual: (builder, [a, b]) => recordGreaterEqual(builder, b, a),
  Identity: (_, [x]) => x,
  Square: (builder, [x]) => builder.binary('mul', x, x),
  Less: (builder, [a, b]) => builder.binary('greater', b, a),
  GreaterEqual: (builder, [a, b]) => recordGreaterEqual(builder, a, b),
  Equal: (builder, [a, b]) =>
    builder.binary('mul', recordGreaterEqual(builder, a, b), recordGreaterEqual(builder, b, a)),
  ZerosLike: (builder, [x]) => builder.broadcast(builder.scalar(0), x.shape),
  OnesLike: (builder, [x]) => builder.broadcast(builder.scalar(1), x.shape),
  Fill: (builder, _, { value, shape }: tf.FillAttrs) => builder.broadcast(builder.scalar(Number(value)), shape),

  Cast(_, [x], { dtype }: tf.CastAttrs) {
    if (dtype !== 'float32') throw createUntraceableError(`A cast to ${dtype}`);
    return x;
  },

  Step(builder, [x], { alpha }: tf.StepAttrs) {
    if (alpha !== 0) throw createUntraceableError('A step with a non-zero alpha');
    return builder.binary('greater', x, builder.scalar(0));
  },

  Softplus(builder, [x]) {
    const magnitude = builder.binary('maximum', x, recordUnary(builder, 'neg', x));
    const tail = recordUnary(builder, 'exp', recordUnary(builder, 'neg', magnitude));
    const excess = recordUnary(builder, 'log', builder.binary('add', tail, builder.scalar(1)));
    return builder.binary('add', recordUnary(builder, 'relu', x), excess);
  },

  Softmax(builder, [x], { dim }: tf.SoftmaxAttrs) {
    const axes = parseAxes(x, dim);
    const exponentials = recordUnary(
      builder,
      'exp',
      builder.binary('sub', x, recordReduction(builder, 'max', x, axes)),
    );
    return builder.binary('div', exponentials, recordReduction(builder, 'sum', exponentials, axes));
  },

  Reshape: (builder, [x], { shape }: tf.ReshapeAttrs) =>
    builder.reshape(x, tf.util.inferFromImplicitShape(shape, countElements(x.shape))),

  Transpose(builder, [x], { perm }: tf.TransposeAttrs) {
    const shape = perm.map((axis) => x.shape[axis]!);
    return builder.record('transpose', [x], shape, { order: perm });
  },

  Concat(builder, parts, attributes: tf.ConcatAttrs) {
    const axis = parseAxes(parts[0], attributes.axis)[0]!;
    const shapes = parts.map((part) => [...part.shape]);
    tf.backend_util.assertParamsConsistent(shapes, axis);
    return builder.record('concat', parts, tf.backend_util.computeOutShape(shapes, axis), { axis });
  },

  Slice(builder, [x], attributes: tf.SliceAttrs) {
    const info = { shape: [...x.shape] } as tf.TensorInfo;
    const [begin, size] = tf.slice_util.parseSliceParams(info, attributes.begin, attributes.size);
    tf.slice_util.assertParamsValid(info, begin!, size!);
    return builder.record('slice', [x], size!, { begin: begin! });
  },

  SplitV(builder, [x], attributes: tf.SplitVAttrs) {
    const axis = parseAxes(x, attributes.axis)[0]!;
    const info = { shape: [...x.shape] } as tf.TensorInfo;
    let start = 0;
    return tf.backend_util.prepareSplitSize(info, attributes.numOrSizeSplits, axis).map((length) => {
      const begin = x.shape.map((_, index) => (index === axis ? start : 0));
      start += length;
      return builder.record('slice', [x], x.shape.with(axis, length), { begin });
    });
  },

  PadV2(builder, [x], { paddings, constantValue }: tf.PadV2Attrs) {
    if (constantValue !== 0) throw createUntraceableError('Padding with a value other than 0');
    const shape = paddings.map(([before, after], axis) => before + x.shape[axis]! + after);
    return builder.record('pad', [x], shape, { padding: paddings });
  },
};
