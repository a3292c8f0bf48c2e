import * as tf from '@tensorflow/tfjs-core';
import { RunError } from '../../util/errors.ts';
import { arrayKernels } from './array-kernels.ts';
import { imageKernels } from './image-kernels.ts';
import type { Kernel } from './kernel.ts';
import { ProgramBuilder, type RecordedValue } from './program-builder.ts';

export const RECORDER_BACKEND_NAME = 'choroid-recorder';
const LOWEST_PRIORITY = -1;

/** A TensorFlow.js backend that records kernel calls instead of executing them. */
export class Recorder extends tf.KernelBackend {
  builder = new ProgramBuilder();
  readonly #valuesByDataId = new WeakMap<object, RecordedValue>();

  createTensorInfo(value: RecordedValue): tf.TensorInfo {
    const dataId = {};
    this.#valuesByDataId.set(dataId, value);
    return { dataId, shape: [...value.shape], dtype: 'float32' };
  }

  getValue({ dataId }: tf.TensorInfo): RecordedValue {
    return this.#valuesByDataId.get(dataId)!;
  }

  override write(values: tf.backend_util.BackendValues, shape: number[]): object {
    return this.createTensorInfo(this.builder.constant(Float32Array.from(values as Float32Array), shape)).dataId;
  }

  override readSync(): never {
    throw new RunError("A network or loss read a tensor's values while it was traced. Use tensor operations only.");
  }

  override disposeData = () => true;
  override incRef = () => {};
  override refCount = () => 1;
  override numDataIds = () => 0;
  override floatPrecision = () => 32 as const;
  override dispose = () => {};
}

tf.registerBackend(RECORDER_BACKEND_NAME, () => new Recorder(), LOWEST_PRIORITY);

for (const [kernelName, kernel] of Object.entries({ ...arrayKernels, ...imageKernels })) {
  tf.registerKernel({
    kernelName,
    backendName: RECORDER_BACKEND_NAME,
    kernelFunc({ inputs, attrs, backend }) {
      const recorder = backend as Recorder;
      const operands = Object.values(inputs).map((input) => recorder.getValue(input!));
      const result = kernel(recorder.builder, operands as Parameters<Kernel>[1], attrs as never);
      return Array.isArray(result)
        ? result.map((value) => recorder.createTensorInfo(value))
        : recorder.createTensorInfo(result);
    },
  });
}
