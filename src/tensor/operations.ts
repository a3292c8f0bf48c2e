// Operations that TensorFlow.js lacks. They exist only while tracing.
import * as tf from '@tensorflow/tfjs-core';
import { traceProgram } from './trace.ts';

const runKernel = (name: string, inputs: tf.Tensor[], attributes: object) =>
  tf.engine().runKernel<tf.Tensor>(name, { ...inputs } as unknown as tf.NamedTensorMap, attributes as tf.NamedAttrMap);

/** Values in [0, 1), the same on every engine for the same key and stream. */
export const sampleUniform = (shape: number[], key: tf.Tensor, stream: number): tf.Tensor =>
  runKernel('Uniform', [key], { shape, stream });

export interface ScanOptions {
  /** Iterated along axis 0. The carry has the shape of one element of the first sequence, and starts at zero. */
  sequences: tf.Tensor[];
  constants: tf.Tensor[];
  reverse: boolean;
}

/**
 * Returns the carry after each iteration, stacked. The loop is recorded as one op, independent of its length. `body`
 * may use only its arguments. No gradient is registered: call this inside `tf.customGrad`.
 */
export function scanSequences(
  { sequences, constants, reverse }: ScanOptions,
  body: (carry: tf.Tensor, elements: tf.Tensor[], constants: tf.Tensor[]) => tf.Tensor,
): tf.Tensor {
  const elementShapes = sequences.map(({ shape }) => shape.slice(1));
  const shapes = [elementShapes[0]!, ...elementShapes, ...constants.map(({ shape }) => shape)];
  const program = traceProgram({ feeds: shapes.map((shape) => ({ shape, type: 'float32' })) }, ([carry, ...rest]) => ({
    results: [body(carry!, rest.slice(0, sequences.length), rest.slice(sequences.length))],
  }));
  return runKernel('Scan', [...sequences, ...constants], { body: program, sequences: sequences.length, reverse });
}
