import type * as TensorFlow from '@tensorflow/tfjs-core';
import { lowerProgram, type Lowering } from '../lowering.ts';
import { generateUniformValues } from '../noise.ts';
import { asImageShape, countElements, type ConvGeometry, type Pair, type Shape } from '../program.ts';

export type Tf = typeof TensorFlow;
type Tensor = TensorFlow.Tensor;
type Image = TensorFlow.Tensor4D;
type Dimensions = [number, number, number, number];

const toTuple = (values: Pair): [number, number] => [...values];

/** `tf` is a parameter because the native backend has its own copy of the library. */
export function createTfjsLowering(tf: Tf): Lowering<Tensor> {
  const padImage = (x: Tensor, { padding }: ConvGeometry) =>
    tf.pad(x as Image, [[0, 0], toTuple(padding[0]), toTuple(padding[1]), [0, 0]]);

  // The backprop kernels ignore dilation. A dilated convolution equals an undilated one over interleaved pixel grids.
  const toGrids = (x: Tensor, { dilations }: ConvGeometry): Image => {
    if (dilations[0] === 1 && dilations[1] === 1) return x as Image;
    const excess = dilations.map((rate, axis) => [0, (rate - (x.shape[axis + 1]! % rate)) % rate]);
    return tf.spaceToBatchND(x as Image, toTuple(dilations), excess);
  };
  const fromGrids = (x: Image, { dilations }: ConvGeometry): Image =>
    dilations[0] === 1 && dilations[1] === 1
      ? x
      : tf.batchToSpaceND(x, toTuple(dilations), [
          [0, 0],
          [0, 0],
        ]);

  const runBackpropKernel = (
    kernel: string,
    inputs: TensorFlow.NamedTensorMap,
    { strides }: { strides: Pair },
    shapes: object,
  ) =>
    tf
      .engine()
      .runKernel<Image>(kernel, inputs, { strides: toTuple(strides), pad: 'valid', dataFormat: 'NHWC', ...shapes });

  const getBlockShape = (shape: Shape, size: number) => {
    const [batch, height, width, channels] = asImageShape(shape);
    return [(batch * height) / size, size, width / size, size * channels];
  };

  return {
    constant: (_, { values }, shape) => tf.tensor(values, [...shape]),
    neg: ([x]) => tf.neg(x),
    exp: ([x]) => tf.exp(x),
    log: ([x]) => tf.log(x),
    sqrt: ([x]) => tf.sqrt(x),
    rsqrt: ([x]) => tf.rsqrt(x),
    floor: ([x]) => tf.floor(x),
    relu: ([x]) => tf.relu(x),
    sigmoid: ([x]) => tf.sigmoid(x),
    tanh: ([x]) => tf.tanh(x),
    add: ([a, b]) => tf.add(a, b),
    sub: ([a, b]) => tf.sub(a, b),
    mul: ([a, b]) => tf.mul(a, b),
    div: ([a, b]) => tf.div(a, b),
    maximum: ([a, b]) => tf.maximum(a, b),
    greater: ([a, b]) => tf.cast(tf.greater(a, b), 'float32'),
    sum: ([x], { axes }) => tf.sum(x, [...axes], true),
    mean: ([x], { axes }) => tf.mean(x, [...axes], true),
    max: ([x], { axes }, shape) => tf.reshape(tf.max(x, [...axes]), [...shape]),
    broadcast: ([x], _, shape) => tf.broadcastTo(x, [...shape]),
    reshape: ([x], _, shape) => tf.reshape(x, [...shape]),
    transpose: ([x], { order }) => tf.transpose(x, [...order]),
    concat: (parts, { axis }) => tf.concat(parts, axis),
    slice: ([x], { begin }, shape) => tf.slice(x, [...begin], [...shape]),
    pad: ([x], { padding }) => tf.pad(x, padding.map(toTuple)),

    matmul: ([a, b], { transposed }) => tf.matMul(a, b, ...transposed),
    uniform: ([key], { stream }, shape) =>
      tf.tensor(generateUniformValues(countElements(shape), key.dataSync()[0]!, stream), [...shape]),
    scan(operands, { body, sequences, reverse }, shape) {
      const lowering = createTfjsLowering(tf);
      const unstacked = operands.slice(0, sequences).map((sequence) => tf.unstack(sequence));
      const outputs: Tensor[] = [];
      let carry: Tensor = tf.zeros(shape.slice(1));
      for (let iteration = 0; iteration < shape[0]!; iteration++) {
        const index = reverse ? shape[0]! - 1 - iteration : iteration;
        const inputs = [carry, ...unstacked.map((elements) => elements[index]!), ...operands.slice(sequences)];
        outputs[index] = carry = tf.tidy(() => lowerProgram('tfjs', lowering, body, inputs).results[0]!);
      }
      return tf.stack(outputs);
    },

    conv: ([x, filter], geometry) =>
      tf.conv2d(
        padImage(x, geometry),
        filter as Image,
        toTuple(geometry.strides),
        'valid',
        'NHWC',
        toTuple(geometry.dilations),
      ),
    convInputGradient([dy, filter], geometry, shape) {
      const inputShape = toGrids(padImage(tf.zeros([...shape]), geometry), geometry).shape;
      const grids = runBackpropKernel(tf.Conv2DBackpropInput, { dy: toGrids(dy, geometry), filter }, geometry, {
        inputShape,
      });
      const begin = [0, geometry.padding[0][0], geometry.padding[1][0], 0];
      return tf.slice(fromGrids(grids, geometry), begin, [...shape]);
    },
    convFilterGradient([x, dy], geometry, shape) {
      const inputs = { x: toGrids(padImage(x, geometry), geometry), dy: toGrids(dy, geometry) };
      return runBackpropKernel(tf.Conv2DBackpropFilter, inputs, geometry, { filterShape: shape as Dimensions });
    },

    maxPool: ([x], { size, strides }) => tf.maxPool(x as Image, toTuple(size), toTuple(strides), 'valid'),
    maxPoolGradient: ([dy, input, output], geometry) =>
      runBackpropKernel(tf.MaxPoolGrad, { dy, input, output }, geometry, { filterSize: geometry.size }),
    meanPool: ([x], { size, strides }) => tf.avgPool(x as Image, toTuple(size), toTuple(strides), 'valid'),
    meanPoolGradient: ([dy], geometry, shape) =>
      runBackpropKernel(tf.AvgPoolGrad, { dy, input: tf.zeros([...shape]) }, geometry, { filterSize: geometry.size }),
    upsample: ([x], _, shape) => tf.image.resizeNearestNeighbor(x as Image, [shape[1]!, shape[2]!]),
    depthToSpace: ([x], { factor }) => tf.depthToSpace(x as Image, factor),
    spaceToDepth: ([x], { factor }, shape) =>
      tf.reshape(tf.transpose(tf.reshape(x, getBlockShape(x.shape, factor)), [0, 2, 1, 3]), [...shape]),
  };
}
