import { lowerProgram } from '../lowering.ts';
import type { Program, Shape } from '../program.ts';
import { BlockedLayout } from './blocked/blocked-layout.ts';
import { lowerBlockedProgram } from './blocked/inference.ts';
import { createCpuLowering } from './cpu-lowering.ts';
import { GraphWriter } from './graph-writer.ts';
import { convertLayout, permuteToLayout, type Value } from './layout.ts';
import { createOnnxLowering } from './lowering.ts';

export type Provider = 'cpu' | 'webgpu';

export const formatValueName = (role: 'state' | 'feed' | 'update' | 'result', index: number): string =>
  `${role}${index}`;

/** A single-channel image has the same bytes in both layouts, so model inputs and outputs declare it as NCHW. */
const isGreyImage = (shape: Shape) => shape.length === 4 && shape[3] === 1;

export const getDeclaredShape = (shape: Shape): Shape => permuteToLayout(shape, isGreyImage(shape));

/** Encodes a program as an ONNX model. State that is never updated is embedded, so that the runtime can fold it. */
export function toOnnx(program: Program, state: Float32Array[], provider: Provider, blockSize?: number): Uint8Array {
  const graph = new GraphWriter();
  const isStateConstant = program.updates.length === 0;
  const inputs: Value[] = [
    ...program.state.map((shape, index) => {
      const name = isStateConstant
        ? graph.addFloats(state[index]!, shape)
        : graph.addInput(formatValueName('state', index), 'float32', shape);
      return { name, shape, planar: false };
    }),
    ...program.feeds.map(({ shape, type }, index) => {
      const name = graph.addInput(formatValueName('feed', index), type, getDeclaredShape(shape));
      return { name: type === 'float32' ? name : graph.cast(name, 'float32'), shape, planar: isGreyImage(shape) };
    }),
  ];
  const lowering =
    provider === 'cpu' ? createCpuLowering(graph, isStateConstant ? undefined : blockSize) : createOnnxLowering(graph);
  const { updates, results } =
    isStateConstant && blockSize
      ? { updates: [], results: lowerBlockedProgram(new BlockedLayout(graph, blockSize), lowering, program, inputs) }
      : lowerProgram('onnx', lowering, program, inputs);
  updates.forEach((value, index) =>
    graph.addOutput(formatValueName('update', index), convertLayout(graph, value, false), 'float32', value.shape),
  );
  results.forEach((value, index) => {
    const { type } = program.results[index]!;
    const narrowed = type === 'float32' ? value : { ...value, name: graph.cast(value.name, type) };
    graph.addOutput(
      formatValueName('result', index),
      convertLayout(graph, narrowed, isGreyImage(value.shape)),
      type,
      getDeclaredShape(value.shape),
    );
  });
  return graph.encode();
}

/** Builds an identity model, which outputs each state input as its update. */
export function buildStateCopyModel(shapes: Shape[]): Uint8Array {
  const graph = new GraphWriter();
  shapes.forEach((shape, index) =>
    graph.addOutput(
      formatValueName('update', index),
      graph.addInput(formatValueName('state', index), 'float32', shape),
      'float32',
      shape,
    ),
  );
  return graph.encode();
}
