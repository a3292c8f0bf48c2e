import { z } from 'zod';
import { RunError } from '../../util/errors.ts';
import { defineMap } from '../../graphs/stage.ts';
import { isSamePreprocessing } from '../../models/compare-steps.ts';
import { predictions, scans } from '../ports.ts';
import { marginOptions } from '../options/margins.ts';

export default defineMap({
  summary: 'Runs a model on the device, on scans of any size. A patch classifier skips the margins.',
  options: z.strictObject({
    model: z.string().describe("The model's directory."),
    ...marginOptions,
    cpu: z
      .boolean()
      .default(false)
      .describe("Run on the CPU whatever the run's engine, as a teacher beside a training does."),
  }),
  example: { model: 'bundled' },
  input: scans,
  output: predictions,
  thread: 'main',
  startsDevice: true,

  async prepare({ model: directory, cpu, ...margins }, context) {
    // Imported here, so that the pool and the device start while TensorFlow.js loads.
    const [{ buildNetwork }, { Predictor }, { registerModel }] = await Promise.all([
      import('../../models/architectures/index.ts'),
      import('../../models/inference/predictor.ts'),
      import('../../models/model-cache.ts'),
    ]);
    const [device, model] = await Promise.all([context.device({ cpu }), registerModel(directory, context)]);
    const network = buildNetwork(model.network, model.targets);
    const engine = network.task.allowsConcurrentScans ? device.createReplicatedEngine() : device;
    const predictor = new Predictor(engine, network, model.weights);
    return { predictor, margins, expectedSteps: model.preprocessing };
  },

  run(scan, { predictor, margins, expectedSteps }) {
    if (!isSamePreprocessing(scan.preprocessing, expectedSteps)) {
      throw new RunError(
        `The model expects the preprocessing ${JSON.stringify(expectedSteps)}, but the scan has ${JSON.stringify(scan.preprocessing)}. Put a preprocess stage with the same "model" before this one, and the stage of each custom step in the same order.`,
      );
    }
    return predictor.predict(scan, margins);
  },
});
