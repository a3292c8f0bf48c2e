import * as tf from '@tensorflow/tfjs-core';
import type { PreprocessingStep } from '../choroid/preprocessing-step.ts';
import { STRIP_ROWS } from '../choroid/strip/flatten.ts';
import { CASCADE_WIDTH_MULTIPLE } from '../choroid/strip/training-patch.ts';
import type { Size } from '../imaging/plane.ts';
import { collectWeightSpecs, getWeightValues, type Weights } from '../nn/weights.ts';
import { lowerProgram } from '../tensor/lowering.ts';
import { GraphWriter } from '../tensor/onnx/graph-writer.ts';
import { convertLayout } from '../tensor/onnx/layout.ts';
import { createOnnxLowering } from '../tensor/onnx/lowering.ts';
import { UsageError } from '../util/errors.ts';
import { buildNetwork } from './architectures/index.ts';
import { emitCascade, type CascadeEmitters } from './export-cascade.ts';
import { runWithMirrorAveraging } from './inference/mirror-averaging.ts';
import { getPaddingMultiple, roundSizeUp } from './inference/padding.ts';
import { traceInference } from './inference/programs.ts';
import type { Model } from './model.ts';
import { resolvePart, type ResolvedNetwork } from './network.ts';
import type { HeadLogits } from './tasks/task.ts';

const EXPORT_FORMAT = 1;
const [ROW_AXIS, COLUMN_AXIS] = [2, 3];
/** As the end of an ONNX slice with a negative step, it includes index 0. */
const REVERSE_SLICE_END = -(2 ** 31);

const STEP_MEANINGS: Record<PreprocessingStep['step'], string> = {
  shrink:
    'Average blocks of y by x pixels: y = max(1, round(height / rows)), and x = max(1, round(width / columns)), or y without columns.',
  standardize:
    "Resample to lateralUm by axialUm micrometres for each pixel. Map the grey values linearly, so that the noise floor is 16 and a typical column's brightest layer is 200, and clamp them to 1..255. Set margins and padding to 0. docs/training.md has the details.",
  strip: 'Nothing: the file finds BM, flattens the scan along it for the second network, and shifts the results back.',
  mirror: 'Nothing: the file averages over the image and its mirror image.',
  compensate: "Girard's attenuation compensation, as docs/papers.md states it. Nothing without exponent.",
  tile: 'Cut overlapping tiles, apply the later steps to each, run each, and blend the results with tent weights.',
  clahe: "Raise to gamma and stretch to 0..255, then apply OpenCV's CLAHE with this clip limit and grid.",
  custom: 'The work of the plugin stage of that name.',
};

/** Appends nodes to a graph. Takes the name of an NCHW image of grey values, and returns the names of the results. */
type Emitter = (image: string) => string[];

/** Adds the weights to `graph`, and returns the emitter of the network for an image of the given size. */
function createNetworkEmitter(
  graph: GraphWriter,
  network: ResolvedNetwork,
  weights: Weights,
  { width, height }: Size,
): Emitter {
  const specs = collectWeightSpecs(network);
  const program = traceInference(network, specs, [1, height, width, 1], 'float32');
  const state = getWeightValues(specs, weights).map((values, index) => {
    const { shape } = specs[index]!;
    return { name: graph.addFloats(values, shape), shape, planar: false };
  });
  return (image) => {
    const feed = { name: image, shape: program.feeds[0]!.shape, planar: true };
    const { results } = lowerProgram('onnx', createOnnxLowering(graph), program, [...state, feed]);
    return results.map((value) => convertLayout(graph, value, value.shape.length === 4));
  };
}

/** True if two different input sizes lower to the same graph, so that no node depends on the size. */
function supportsDynamicSize(network: ResolvedNetwork, weights: Weights): boolean {
  const multiple = getPaddingMultiple(network.multiple);
  const encodeGraph = (width: number, height: number) => {
    const graph = new GraphWriter();
    createNetworkEmitter(graph, network, weights, { width, height })('image');
    return graph.encode();
  };
  return Buffer.compare(encodeGraph(multiple, 2 * multiple), encodeGraph(3 * multiple, multiple)) === 0;
}

/** Pads the input at the bottom and right to multiples of `multiple`, as inference does, and crops the results. */
function addPadding(graph: GraphWriter, emit: Emitter, multiple: number): Emitter {
  return (image) => {
    const axes = graph.addIntegers([ROW_AXIS, COLUMN_AXIS]);
    const size = graph.addOp('Shape', [image], { start: ROW_AXIS });
    const endPads = graph.addOp('Mod', [graph.addOp('Neg', [size]), graph.addIntegers([multiple])]);
    const pads = graph.addOp('Concat', [graph.addIntegers([0, 0]), endPads], { axis: 0 });
    const results = emit(graph.addOp('Pad', [image, pads, '', axes]));
    return results.map((result) => graph.addOp('Slice', [result, graph.addIntegers([0, 0]), size, axes]));
  };
}

/** The emitter of a network whose results have the input's size. `size` is undefined if height and width are dynamic. */
function createImageEmitter(
  graph: GraphWriter,
  network: ResolvedNetwork,
  { network: { name }, weights, preprocessing }: Model,
  requestedSize?: Size,
): { emit: Emitter; size?: Size } {
  if (name === 'strip-cascade') return { emit: createCascadeEmitter(graph, network, weights), size: requestedSize };
  const tile = preprocessing.find((step) => step.step === 'tile');
  const isDynamic = supportsDynamicSize(network, weights);
  const size = requestedSize ?? (isDynamic ? undefined : tile);
  if (!size && !isDynamic) throw new UsageError(`${name} needs a fixed input size. Give --size WIDTH,HEIGHT.`);

  const multiple = tile ? network.multiple : getPaddingMultiple(network.multiple);
  const tracedSize = roundSizeUp(size ?? { width: 1, height: 1 }, multiple);
  const run = addPadding(graph, createNetworkEmitter(graph, network, weights, tracedSize), multiple);
  const emitMirror = (value: string) => graph.slice(value, [COLUMN_AXIS], [-1], [REVERSE_SLICE_END], [-1]);
  const emitAverage = (results: string[], mirroredResults: string[]) =>
    results.map((result, index) => graph.addOp('Mean', [result, emitMirror(mirroredResults[index]!)]));
  return {
    size,
    emit: (image) => runWithMirrorAveraging(preprocessing, image, { run, mirror: emitMirror, average: emitAverage }),
  };
}

/** The emitter of both networks of a cascade and the steps between them. It takes any height and width. */
function createCascadeEmitter(graph: GraphWriter, network: ResolvedNetwork, weights: Weights): Emitter {
  const [retina, choroid] = [resolvePart(network, 'retina'), resolvePart(network, 'choroid')];
  // The part's own `decode` has reshapes that depend on the width.
  const decode = ({ csi, vessels }: HeadLogits) => [csi!, ...(vessels ? [tf.sigmoid(vessels)] : [])];
  const stripSize = { width: CASCADE_WIDTH_MULTIPLE, height: STRIP_ROWS.total };
  const runRetina = createNetworkEmitter(graph, retina, weights, stripSize);
  const runChoroid = createNetworkEmitter(graph, { ...choroid, task: { ...choroid.task, decode } }, weights, stripSize);
  const retinaTargets = network.targets.filter((target) => target !== 'vessels');
  const emitters: CascadeEmitters = {
    emitRetina: (image) => Object.fromEntries(runRetina(image).map((map, index) => [retinaTargets[index], map])),
    emitChoroid(strip) {
      const [evidence, vessels] = runChoroid(strip);
      return { evidence: evidence!, vessels };
    },
  };
  const emitMaps = (image: string) => {
    const maps = emitCascade(graph, emitters, image);
    return network.targets.map((target) => maps[target]!);
  };
  return addPadding(graph, emitMaps, CASCADE_WIDTH_MULTIPLE);
}

/** Returns the model as an ONNX file, and a description of its input and outputs, which the file's metadata repeats. */
export function exportOnnx(model: Model, requestedSize?: Size): { onnx: Uint8Array; description: object } {
  const network = buildNetwork(model.network, model.targets);
  const { inputSize } = network.task;
  const graph = new GraphWriter();
  const { emit, size } = inputSize
    ? { emit: createNetworkEmitter(graph, network, model.weights, inputSize), size: inputSize }
    : createImageEmitter(graph, network, model, requestedSize);

  const imageShape = [1, 1, size?.height ?? 'height', size?.width ?? 'width'];
  const outputs = network.task.describeExportOutputs(imageShape);
  const results = emit(graph.cast(graph.addInput('image', 'uint8', imageShape), 'float32'));
  outputs.forEach(({ name, shape }, index) => graph.addOutput(name, results[index]!, 'float32', shape));

  const description = {
    format: EXPORT_FORMAT,
    network: model.network,
    input: {
      name: 'image',
      type: 'uint8',
      shape: imageShape,
      meaning: 'Grey values, vitreous at the top, after the preprocessing.',
    },
    preprocessing: model.preprocessing.map((step) => ({ ...step, meaning: STEP_MEANINGS[step.step] })),
    outputs: outputs.map(({ name, shape, meaning }) => ({ name, type: 'float32', shape, meaning })),
  };
  return { onnx: graph.encode({ 'choroid-pipeline': JSON.stringify(description) }), description };
}
