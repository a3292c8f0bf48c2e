import * as tf from '@tensorflow/tfjs-core';
import { getErrorMessage } from '../util/errors.ts';
import type { HostTensor, HostType, Program, Shape } from './program.ts';
import { withTracingGradients } from './tracing/gradients.ts';
import { createUntraceableError } from './tracing/kernel.ts';
import { ProgramBuilder } from './tracing/program-builder.ts';
import { RECORDER_BACKEND_NAME, type Recorder } from './tracing/recorder.ts';

export interface Signature {
  state?: Shape[];
  feeds: HostTensor[];
  /** Applies to all results. The default is float32. */
  resultType?: HostType;
}

export type Computation = (feeds: tf.Tensor[], state: tf.Tensor[]) => { results: tf.Tensor[]; updates?: tf.Tensor[] };

function recordProgram({ state = [], feeds, resultType = 'float32' }: Signature, compute: Computation): Program {
  const recorder = tf.backend() as Recorder;
  const builder = (recorder.builder = new ProgramBuilder());
  const createInput = (shape: Shape) =>
    tf.engine().makeTensorFromTensorInfo(recorder.createTensorInfo(builder.addInput(shape)));
  const stateTensors = state.map(createInput);
  const feedTensors = feeds.map(({ shape }) => createInput(shape));
  const { results, updates = [] } = compute(feedTensors, stateTensors);
  const { nodes, outputIds } = builder.finish([...updates, ...results].map((tensor) => recorder.getValue(tensor)));
  return {
    state,
    feeds,
    nodes,
    updates: outputIds.slice(0, updates.length),
    results: results.map(({ shape }, index) => ({
      shape,
      type: resultType,
      value: outputIds[updates.length + index]!,
    })),
  };
}

/** Records the TensorFlow.js operations that `compute` performs, gradients included, as a static program. */
export function traceProgram(signature: Signature, compute: Computation): Program {
  const previousBackend = tf.getBackend();
  // Switching to a backend that starts synchronously takes effect before the promise is returned.
  void tf.setBackend(RECORDER_BACKEND_NAME);
  // Traces nest: a loop's body is traced during the enclosing trace.
  const recorder = tf.backend() as Recorder;
  const outerBuilder = recorder.builder;
  tf.engine().startScope();
  try {
    return withTracingGradients(() => recordProgram(signature, compute));
  } catch (error) {
    const kernel = /^Kernel '(\w+)' not registered/.exec(getErrorMessage(error))?.[1];
    throw kernel ? createUntraceableError(`The TensorFlow.js operation ${kernel}`) : error;
  } finally {
    tf.engine().endScope();
    recorder.builder = outerBuilder;
    if (previousBackend) void tf.setBackend(previousBackend);
  }
}
