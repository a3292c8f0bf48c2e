import * as tf from '@tensorflow/tfjs-core';
import '@tensorflow/tfjs-core/dist/register_all_gradients.js';

const runKernel = (name: string, inputs: tf.NamedTensorMap, attributes: object) =>
  tf.engine().runKernel<tf.Tensor>(name, inputs, attributes as tf.NamedAttrMap);

/** Gradients that TensorFlow.js lacks, or has in a form that cannot be traced. */
const gradients: tf.GradConfig[] = [
  {
    // The built-in gradient rejects dilation.
    kernelName: tf.Conv2D,
    inputsToSave: ['x', 'filter'],
    gradFunc: (dy, [x, filter], attributes) => ({
      x: () =>
        runKernel(
          tf.Conv2DBackpropInput,
          { dy: dy as tf.Tensor, filter: filter! },
          { ...attributes, inputShape: x!.shape },
        ),
      filter: () =>
        runKernel(
          tf.Conv2DBackpropFilter,
          { x: x!, dy: dy as tf.Tensor },
          { ...attributes, filterShape: filter!.shape },
        ),
    }),
  },
  {
    // The built-in gradient uses Pow, which is not in the op set.
    kernelName: tf.Rsqrt,
    inputsToSave: ['x'],
    gradFunc: (dy, [x]) => ({ x: () => tf.mul(tf.mul(dy as tf.Tensor, -0.5), tf.div(tf.rsqrt(x!), x!)) }),
  },
  {
    kernelName: tf.DepthToSpace,
    gradFunc: (dy, _, attributes) => ({ x: () => runKernel('SpaceToDepth', { x: dy as tf.Tensor }, attributes) }),
  },
];

/** The gradient registry is global to TensorFlow.js, so these overrides are registered only while `record` runs. */
export function withTracingGradients<T>(record: () => T): T {
  const builtInGradients = gradients.flatMap(({ kernelName }) => tf.getGradient(kernelName) ?? []);
  gradients.forEach(tf.registerGradient);
  try {
    return record();
  } finally {
    for (const { kernelName } of gradients) tf.unregisterGradient(kernelName);
    builtInGradients.forEach(tf.registerGradient);
  }
}
