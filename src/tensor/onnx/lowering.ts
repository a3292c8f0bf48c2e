import { lowerProgram, type Lowering } from '../lowering.ts';
import { DROPPED_BITS, KEY_FACTOR, KEY_LIMIT, HASH_ROUNDS, computeStreamOffset } from '../noise.ts';
import { countElements, type Shape } from '../program.ts';
import {
  emitConvolution,
  computeFilterGradient,
  computeInputGradient,
  createStandardConvolver,
} from './convolution.ts';
import type { GraphWriter } from './graph-writer.ts';
import { convertLayout, mapAxisToLayout, permuteToLayout, prefersPlanar, type Value } from './layout.ts';
import { createPoolingRules } from './pooling.ts';

const REDUCTION_FOLD_ROWS = 256;
/** Up to this channel count, combining planes elementwise is faster than a reduction op. */
const MAX_ELEMENTWISE_REDUCTION_CHANNELS = 4;

export function createOnnxLowering(graph: GraphWriter, convolver = createStandardConvolver(graph)): Lowering<Value> {
  const toPlanar = (value: Value) => convertLayout(graph, value, true);
  const toProgramLayout = (value: Value) => convertLayout(graph, value, false);
  const createPlanarValue = (name: string, shape: Shape): Value => ({ name, shape, planar: true });
  const createValue = (name: string, shape: Shape): Value => ({ name, shape, planar: false });

  const createUnaryRule =
    (...opTypes: string[]) =>
    ([x]: Value[]): Value => ({ ...x!, name: opTypes.reduce((name, type) => graph.addOp(type, [name]), x!.name) });

  const createBinaryRule =
    (opType: string) =>
    (operands: Value[], _: unknown, shape: Shape): Value => {
      const isPlanar = prefersPlanar(operands, shape);
      const names = operands.map((operand) => convertLayout(graph, operand, isPlanar));
      return { name: graph.addOp(opType, names), shape, planar: isPlanar };
    };

  const createReductionRule =
    (opType: string) =>
    ([x]: Value[], attributes: { axes: readonly number[] }, shape: Shape): Value => {
      const axes = attributes.axes.map((axis) => mapAxisToLayout(axis, x!.planar)).toSorted((a, b) => a - b);
      const rows = countElements(x!.shape) / countElements(shape);
      if (!x!.planar && rows % REDUCTION_FOLD_ROWS === 0 && axes.every((axis, index) => axis === index)) {
        // Reducing axis 0 of a tall, narrow matrix is slow, so it is first reshaped into a wide one.
        const reduceRows = (value: string, height: number) =>
          graph.addOp(opType, [graph.reshape(value, [height, -1]), graph.addIntegers([0])]);
        return createValue(
          graph.reshape(reduceRows(reduceRows(x!.name, rows / REDUCTION_FOLD_ROWS), REDUCTION_FOLD_ROWS), shape),
          shape,
        );
      }
      if (x!.planar && axes.join() === '1' && rows <= MAX_ELEMENTWISE_REDUCTION_CHANNELS && opType !== 'ReduceMean') {
        const planes = Array.from({ length: rows }, (__, channel) =>
          graph.slice(x!.name, [1], [channel], [channel + 1]),
        );
        return createPlanarValue(graph.addOp(opType === 'ReduceMax' ? 'Max' : 'Sum', planes), shape);
      }
      // ONNX Runtime is fast only for adjacent axes, so the batch axis is reduced separately.
      const passes = axes[0] === 0 && axes[1]! > 1 ? [axes.slice(1), [0]] : [axes];
      const name = passes.reduce((value, pass) => graph.addOp(opType, [value, graph.addIntegers(pass)]), x!.name);
      return { name, shape, planar: x!.planar };
    };

  return {
    ...createPoolingRules(graph),
    constant: (_, { values }, shape) => createValue(graph.addFloats(values, shape), shape),
    neg: createUnaryRule('Neg'),
    exp: createUnaryRule('Exp'),
    log: createUnaryRule('Log'),
    sqrt: createUnaryRule('Sqrt'),
    rsqrt: createUnaryRule('Sqrt', 'Reciprocal'),
    floor: createUnaryRule('Floor'),
    relu: createUnaryRule('Relu'),
    sigmoid: createUnaryRule('Sigmoid'),
    tanh: createUnaryRule('Tanh'),
    add: createBinaryRule('Add'),
    sub: createBinaryRule('Sub'),
    mul: createBinaryRule('Mul'),
    div: createBinaryRule('Div'),
    maximum: createBinaryRule('Max'),
    greater(...rule) {
      const comparison = createBinaryRule('Greater')(...rule);
      return { ...comparison, name: graph.cast(comparison.name, 'float32') };
    },
    sum: createReductionRule('ReduceSum'),
    mean: createReductionRule('ReduceMean'),
    max: createReductionRule('ReduceMax'),

    broadcast([x], _, shape) {
      const name = graph.addOp('Expand', [
        convertLayout(graph, x, x.planar),
        graph.addIntegers(permuteToLayout(shape, x.planar)),
      ]);
      return { name, shape, planar: x.planar };
    },
    reshape: ([x], _, shape) => createValue(graph.reshape(toProgramLayout(x), shape), shape),
    transpose: ([x], { order }, shape) => createValue(graph.transpose(toProgramLayout(x), order), shape),
    concat(parts, { axis }, shape) {
      const isPlanar = parts.some((part) => part.planar);
      const names = parts.map((part) => convertLayout(graph, part, isPlanar));
      return { name: graph.addOp('Concat', names, { axis: mapAxisToLayout(axis, isPlanar) }), shape, planar: isPlanar };
    },
    slice([x], { begin }, shape) {
      const slicedAxes = [...shape.keys()].filter((axis) => shape[axis] !== x.shape[axis]);
      if (slicedAxes.length === 0) return x;
      const axes = slicedAxes.map((axis) => mapAxisToLayout(axis, x.planar));
      const starts = slicedAxes.map((axis) => begin[axis]!);
      const ends = slicedAxes.map((axis) => begin[axis]! + shape[axis]!);
      return { name: graph.slice(x.name, axes, starts, ends), shape, planar: x.planar };
    },
    pad([x], { padding }, shape) {
      const getPadding = (index: 0 | 1) => permuteToLayout(padding, x.planar).map((pair) => pair[index]);
      return { name: graph.pad(x.name, getPadding(0), getPadding(1)), shape, planar: x.planar };
    },

    matmul: ([a, b], { transposed }, shape) =>
      createValue(
        graph.addOp('Gemm', [a.name, b.name], { transA: Number(transposed[0]), transB: Number(transposed[1]) }),
        shape,
      ),

    uniform([key], { stream }, shape) {
      const applyUnsignedOp = (opType: string, value: string, operand: number, attributes = {}) =>
        graph.addOp(opType, [value, graph.addUnsigned(operand)], attributes);
      const shiftRight = (value: string, bits: number) =>
        applyUnsignedOp('BitShift', value, bits, { direction: 'RIGHT' });
      const limits = [0, countElements(shape), 1].map((limit) => graph.reshape(graph.addIntegers([limit]), []));
      const start = applyUnsignedOp(
        'Add',
        applyUnsignedOp('Mul', graph.cast(key.name, 'uint32'), KEY_FACTOR),
        computeStreamOffset(stream),
      );
      const hashed = HASH_ROUNDS.reduce(
        (x, round) => applyUnsignedOp('Mul', graph.addOp('BitwiseXor', [x, shiftRight(x, round.shift)]), round.factor),
        graph.addOp('Add', [graph.cast(graph.addOp('Range', limits), 'uint32'), start]),
      );
      const scaled = graph.addOp('Mul', [
        graph.cast(shiftRight(hashed, DROPPED_BITS), 'float32'),
        graph.addFloats(Float32Array.of(1 / KEY_LIMIT), []),
      ]);
      return createValue(graph.reshape(scaled, shape), shape);
    },

    scan(operands, { body, sequences, reverse }, shape) {
      const bodyGraph = graph.createSubgraph();
      const elementShape = shape.slice(1);
      const bodyInputs = body.feeds
        .slice(0, 1 + sequences)
        .map((feed, index) =>
          createValue(bodyGraph.addInput(`${bodyGraph.prefix}in${index}`, 'float32', feed.shape), feed.shape),
        );
      const { results } = lowerProgram('onnx', createOnnxLowering(bodyGraph), body, [
        ...bodyInputs,
        ...operands.slice(sequences),
      ]);
      for (const name of ['next', 'each'])
        bodyGraph.addOutput(
          bodyGraph.prefix + name,
          convertLayout(bodyGraph, results[0]!, false),
          'float32',
          elementShape,
        );
      const start = graph.addOp('ConstantOfShape', [graph.addIntegers(elementShape)]);
      return createValue(
        graph.addScan(bodyGraph, start, operands.slice(0, sequences).map(toProgramLayout), reverse),
        shape,
      );
    },

    conv: ([x, filter], geometry, shape) =>
      createPlanarValue(
        emitConvolution(graph, convolver, [toPlanar(x), toProgramLayout(filter)], filter.shape, geometry),
        shape,
      ),
    convInputGradient([dy, filter], geometry, shape) {
      const shapes = { dy: dy.shape, filter: filter.shape, image: shape };
      return createPlanarValue(
        computeInputGradient(graph, convolver, [toPlanar(dy), toProgramLayout(filter)], shapes, geometry),
        shape,
      );
    },
    convFilterGradient([x, dy], geometry, shape) {
      const shapes = { dy: dy.shape, filter: shape, image: x.shape };
      return createValue(computeFilterGradient(graph, [toPlanar(x), toPlanar(dy)], shapes, geometry), shape);
    },

    depthToSpace: ([x], { factor }, shape) =>
      createPlanarValue(graph.addOp('DepthToSpace', [toPlanar(x)], { blocksize: factor }), shape),
    spaceToDepth: ([x], { factor }, shape) =>
      createPlanarValue(graph.addOp('SpaceToDepth', [toPlanar(x)], { blocksize: factor }), shape),
  };
}
