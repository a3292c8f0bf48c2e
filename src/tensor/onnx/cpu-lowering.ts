import type { Lowering } from '../lowering.ts';
import { asImageShape, type Shape } from '../program.ts';
import { createBlockedConvolver } from './blocked/training.ts';
import type { GraphWriter } from './graph-writer.ts';
import { convertLayout, type Value } from './layout.ts';
import { createOnnxLowering } from './lowering.ts';

/** Up to this channel count, a convolution with a one-hot filter is the fastest way to permute values. */
const MAX_PERMUTATION_FILTER_CHANNELS = 8;
/** HardSigmoid slope that maps the smallest normal float32 to 1, which makes it a step function. */
const STEP_SLOPE = 2 ** 126;

/** The lowering for ONNX Runtime's CPU provider, whose own DepthToSpace and SpaceToDepth are several times slower. */
export function createCpuLowering(graph: GraphWriter, blockSize?: number): Lowering<Value> {
  const createPlanarValue = (name: string, shape: Shape): Value => ({ name, shape, planar: true });

  /** A one-hot filter that maps each depth channel to its (channel, position within the spatial block). */
  function addPermutationFilter(channels: number, factor: number): string {
    const blockArea = factor * factor;
    const filter = new Float32Array((blockArea * channels) ** 2);
    for (let position = 0; position < blockArea; position++)
      for (let channel = 0; channel < channels; channel++)
        filter[((position * channels + channel) * channels + channel) * blockArea + position] = 1;
    return graph.addFloats(filter, [blockArea * channels, channels, factor, factor]);
  }

  /** In NHWC, one row of a spatial block is contiguous in memory. */
  const transposeBlockRows = (x: Value, groupedShape: Shape, shape: Shape) =>
    graph.transpose(
      graph.reshape(graph.transpose(graph.reshape(convertLayout(graph, x, false), groupedShape), [0, 2, 1, 3]), shape),
      [0, 3, 1, 2],
    );

  const fallback = createOnnxLowering(graph, blockSize ? createBlockedConvolver(graph, blockSize) : undefined);
  const zeroScalars = new Set<Value>();

  return {
    ...fallback,
    constant(operands, attributes, shape) {
      const value = fallback.constant(operands, attributes, shape);
      if (shape.length === 0 && attributes.values[0] === 0) zeroScalars.add(value);
      return value;
    },
    // ReLU's gradient, in one pass where comparing and casting take two.
    greater: (operands, ...rest) =>
      zeroScalars.has(operands[1])
        ? {
            ...operands[0],
            name: graph.addOp('HardSigmoid', [operands[0].name], { alpha: { float: STEP_SLOPE }, beta: { float: 0 } }),
          }
        : fallback.greater(operands, ...rest),
    depthToSpace([x], { factor }, shape) {
      const [batch, height, width] = asImageShape(x.shape);
      const channels = shape[3]!;
      if (channels > MAX_PERMUTATION_FILTER_CHANNELS)
        return createPlanarValue(transposeBlockRows(x, [batch * height, width, factor, -1], shape), shape);
      const inputs = [convertLayout(graph, x, true), addPermutationFilter(channels, factor)];
      return createPlanarValue(graph.addOp('ConvTranspose', inputs, { strides: [factor, factor] }), shape);
    },
    spaceToDepth([x], { factor }, shape) {
      const [batch, height, width] = asImageShape(shape);
      const channels = x.shape[3]!;
      if (channels > MAX_PERMUTATION_FILTER_CHANNELS)
        return createPlanarValue(transposeBlockRows(x, [batch * height, factor, width, -1], shape), shape);
      const inputs = [convertLayout(graph, x, true), addPermutationFilter(channels, factor)];
      return createPlanarValue(graph.addOp('Conv', inputs, { strides: [factor, factor] }), shape);
    },
  };
}
