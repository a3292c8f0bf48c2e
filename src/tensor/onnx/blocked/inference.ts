// With constant weights, images stay in NCHWc between convolutions. ONNX Runtime's own optimiser copies them at each
// concatenation and converts to NCHW for each upsampling step.
import { lowerNode, type Lowering, type Operands } from '../../lowering.ts';
import {
  asImageShape,
  isSameShape,
  countElements,
  type Ops,
  type PoolGeometry,
  type Program,
  type Shape,
} from '../../program.ts';
import { convertLayout, type Value } from '../layout.ts';
import { NCHWC_DOMAIN, mapIndices, type BlockedImage, type BlockedLayout } from './blocked-layout.ts';
import { createConvolutionSlice, createMaterialisedSlice, emitSlice, type ChannelSlice } from './channel-slices.ts';

/** A rule returns undefined if it does not apply to its operands. */
type Rules = {
  [Op in keyof Ops]?: (operands: Operands<Value>, attributes: Ops[Op], shape: Shape) => ChannelSlice[] | undefined;
};

function createBlockedRules(
  layout: BlockedLayout,
  slicesByValue: Map<Value, ChannelSlice[]>,
  constants: Set<Value>,
): Rules {
  const { graph, blockSize } = layout;
  const wrapImage = (x: BlockedImage) => createMaterialisedSlice(layout, x);

  const mapSlices = (x: Value, shape: Shape, transform: (image: string) => string) =>
    slicesByValue
      .get(x)
      ?.map((slice) =>
        wrapImage({ name: transform(layout.toStandardOrder(emitSlice(slice))), shape: shape.with(3, slice.channels) }),
      );

  const createPoolingRule =
    (opType: string) =>
    ([x]: Operands<Value>, { size: window, strides }: PoolGeometry, shape: Shape) =>
      mapSlices(x, shape, (image) =>
        graph.addOp(`${NCHWC_DOMAIN}.${opType}`, [image], { kernel_shape: window, strides }),
      );

  /** Applies `transform` to each slice of `x` if `other` is a per-channel constant. Otherwise returns undefined. */
  function applyChannelConstant(
    x: Value,
    other: Value,
    transform: (slice: ChannelSlice, values: string) => ChannelSlice,
  ): ChannelSlice[] | undefined {
    const channels = x.shape[3];
    if (!constants.has(other) || other.shape.at(-1) !== channels || countElements(other.shape) !== channels)
      return undefined;
    let end = 0;
    const flattenConstant = () => graph.reshape(other.name, [-1]);
    return slicesByValue
      .get(x)
      ?.map((slice) => transform(slice, graph.slice(flattenConstant(), [0], [end], [(end += slice.channels)])));
  }

  function addImages(a: Value, b: Value): ChannelSlice[] | undefined {
    const [first, second] = [slicesByValue.get(a), slicesByValue.get(b)];
    if (first?.length !== 1 || second?.length !== 1 || !isSameShape(a.shape, b.shape)) return undefined;
    const names = [first[0]!, second[0]!].map((slice) => layout.toStandardOrder(emitSlice(slice)));
    return [wrapImage({ name: graph.addOp('Add', names), shape: a.shape })];
  }

  return {
    conv([x, filter], geometry, shape) {
      if (!constants.has(filter) || filter.planar) return undefined;
      const getPlanarInput = () => convertLayout(graph, x, true);
      const images = slicesByValue.get(x)?.map(emitSlice) ?? [
        x.shape[3]! < blockSize
          ? { name: getPlanarInput(), shape: x.shape, isPlanarInput: true }
          : layout.fromPlanar(getPlanarInput(), x.shape),
      ];
      return [createConvolutionSlice(layout, images, filter, geometry, shape)];
    },
    add: ([a, b]) =>
      applyChannelConstant(a, b, (slice, values) => ({
        ...slice,
        shift: slice.shift ? graph.addOp('Add', [slice.shift, values]) : values,
      })) ?? addImages(a, b),
    mul: ([a, b]) =>
      applyChannelConstant(a, b, (slice, values) => ({
        ...slice,
        scale: slice.scale ? graph.addOp('Mul', [slice.scale, values]) : values,
        shift: slice.shift && graph.addOp('Mul', [slice.shift, values]),
      })),
    relu: ([x]) => slicesByValue.get(x)?.map((slice) => wrapImage(emitSlice({ ...slice, relu: true }))),
    concat: (parts, { axis }) =>
      axis === 3 && parts.every((part) => slicesByValue.has(part))
        ? parts.flatMap((part) => slicesByValue.get(part)!.map((slice) => wrapImage(emitSlice(slice))))
        : undefined,
    maxPool: createPoolingRule('MaxPool'),
    meanPool: createPoolingRule('AveragePool'),
    upsample: ([x], { factor }, shape) =>
      mapSlices(x, shape, (image) =>
        graph.addOp(`${NCHWC_DOMAIN}.Upsample`, [image], { scales: [1, 1, factor, factor] }),
      ),

    depthToSpace([x], { factor }, shape) {
      const slices = slicesByValue.get(x);
      const [batch, height, width, channels] = asImageShape(shape);
      if (slices?.length !== 1 || channels % blockSize !== 0) return undefined;
      const blockCount = layout.countBlocks(channels);
      // For each output row, gather the `factor` input rows that it interleaves.
      const phases = layout.gatherRows(emitSlice(slices[0]!), (getRowIndex) =>
        mapIndices([batch * blockCount, height, factor], (block, row, phase) =>
          getRowIndex(
            Math.floor(block / blockCount),
            ((row % factor) * factor + phase) * blockCount + (block % blockCount),
            Math.floor(row / factor),
          ),
        ),
      );
      const interleaved = graph.transpose(graph.reshape(phases, [-1, factor, width / factor, blockSize]), [0, 2, 1, 3]);
      return [wrapImage({ name: graph.reshape(interleaved, [batch, channels, height, width]), shape })];
    },
  };
}

/**
 * Minimum multiplications per run. For a smaller program, such as the bundled model's, the added load time exceeds the
 * saving.
 */
const MIN_MULTIPLICATIONS = 8e9;

export function benefitsFromBlockedLayout({ state, feeds, nodes }: Program): boolean {
  const shapes = [...state, ...[...feeds, ...nodes].map(({ shape }) => shape)];
  const multiplicationCount = nodes
    .filter(({ op }) => op === 'conv')
    .reduce(
      (total, { inputs, shape }) => total + countElements(shape.slice(0, 3)) * countElements(shapes[inputs[1]!]!),
      0,
    );
  return multiplicationCount >= MIN_MULTIPLICATIONS;
}

/** Lowers a program whose state is constant. Nodes without an applicable blocked rule are lowered by `fallback`. */
export function lowerBlockedProgram(
  layout: BlockedLayout,
  fallback: Lowering<Value>,
  program: Program,
  inputs: Value[],
): Value[] {
  const values = [...inputs];
  const constants = new Set(inputs.slice(0, program.state.length));
  const slicesByValue = new Map<Value, ChannelSlice[]>();
  const rules = createBlockedRules(layout, slicesByValue, constants);
  const usedIds = [...program.nodes.flatMap((node) => node.inputs), ...program.results.map(({ value }) => value)];

  function createSlicedValue(slices: ChannelSlice[], shape: Shape): Value {
    const value = {
      shape,
      planar: true,
      // Lazy: the conversion to NCHW is emitted only if a fallback op reads this value.
      get name() {
        const planar = slices.map((slice) => layout.toPlanar(emitSlice(slice)));
        return planar.length === 1 ? planar[0]! : layout.graph.addOp('Concat', planar, { axis: 1 });
      },
    };
    slicesByValue.set(value, slices);
    return value;
  }

  for (const node of program.nodes) {
    const operands = node.inputs.map((id) => values[id]) as Operands<Value>;
    const slices = rules[node.op]?.(operands, node.attributes as never, node.shape);
    // Materialise a value with several consumers; otherwise each would recompute it with its own epilogue.
    const isShared = usedIds.indexOf(values.length) !== usedIds.lastIndexOf(values.length);
    const value = slices
      ? createSlicedValue(
          isShared ? slices.map((slice) => createMaterialisedSlice(layout, emitSlice(slice))) : slices,
          node.shape,
        )
      : lowerNode('onnx', fallback, node, values);
    if (operands.every((operand) => constants.has(operand))) constants.add(value);
    values.push(value);
  }
  return program.results.map(({ value }) => values[value]!);
}
