// Training steps and inference on the CPU, without file I/O.
import { TARGETS } from '../src/choroid/labels.ts';
import { searchBoundaries } from '../src/choroid/search-boundaries.ts';
import { simulateScan } from '../src/simulator/simulate.ts';
import { buildNetwork, networkSchema } from '../src/models/architectures/index.ts';
import { Predictor } from '../src/models/inference/predictor.ts';
import { collectTrainingStateSpecs } from '../src/nn/training/step.ts';
import { loadTrainer } from '../src/models/training/load-trainer.ts';
import { initializeWeights } from '../src/nn/weights.ts';
import { Random } from '../src/util/random.ts';
import { Device } from '../src/tensor/device.ts';
import { createRow, measureMedianMs, measurePeer } from './compare.ts';

const CASES = [
  { name: 'unet', optimizer: 'adam', patchSize: 256, scanSize: { width: 1536, height: 496 }, runCount: 11 },
  { name: 'choroidnet', optimizer: 'rmsprop', patchSize: 224, scanSize: { width: 768, height: 512 }, runCount: 3 },
] as const;
const TFJS_RUN_COUNT = 3;

type NetworkCase = (typeof CASES)[number];

/** Returns the time of one step, and the weights after all timed steps. */
async function measureTrainingStep(device: Device, { name, optimizer, patchSize }: NetworkCase, runCount: number) {
  const network = buildNetwork(networkSchema.parse(name), TARGETS);
  const state = initializeWeights(collectTrainingStateSpecs(network, optimizer), new Random());
  const { image, labels } = await simulateScan({ width: patchSize, height: 4 * patchSize }, new Random());
  const batch = {
    count: 4,
    width: patchSize,
    height: patchSize,
    images: image.pixels,
    labels: labels!.pixels,
    preprocessing: [],
  };
  await using trainer = await loadTrainer(
    device,
    network,
    { optimizer, weightDecay: 0, diceOver: 'regions', diceWeight: 1 },
    state,
    batch,
  );
  let step = 0;
  const trainingMs = await measureMedianMs(() => trainer.step(batch, ++step, 1e-4, new Random()), runCount);
  return { network, trainingMs, weights: await trainer.readState() };
}

async function measureNetwork(device: Device, networkCase: NetworkCase, runCount: number) {
  const { network, trainingMs, weights } = await measureTrainingStep(device, networkCase, runCount);
  await using predictor = new Predictor(device, network, weights);
  const scan = await simulateScan(networkCase.scanSize, new Random());
  const inferenceMs = await measureMedianMs(() => predictor.predict(scan), runCount);
  const withSearchMs =
    networkCase.name === 'unet'
      ? await measureMedianMs(async () => searchBoundaries(await predictor.predict(scan), 1), runCount)
      : undefined;
  return { trainingMs, inferenceMs, withSearchMs };
}

export async function measureNetworks() {
  await using onnxDevice = await Device.open({ name: 'onnx' });
  await using tfjsDevice = await Device.open({ name: 'tfjs' });
  const rows = [];
  for (const networkCase of CASES) {
    const { name, patchSize, scanSize, runCount } = networkCase;
    const { trainingMs, inferenceMs, withSearchMs } = await measureNetwork(onnxDevice, networkCase, runCount);
    const trainingLabel = `${name}, training step, 4 x ${patchSize} x ${patchSize}`;
    const inferenceLabel = `${name}, inference, ${scanSize.width} x ${scanSize.height}`;
    for (const mode of ['eager', 'channels-last']) {
      const options = { network: name, mode, run_count: runCount };
      const trainingJob = { job: 'measure_training_step', shape: [4, patchSize, patchSize], ...options };
      const inferenceJob = { job: 'measure_inference', shape: [1, scanSize.height, scanSize.width], ...options };
      rows.push(
        createRow(trainingLabel, trainingMs, `PyTorch, ${mode}`, await measurePeer(trainingJob)),
        createRow(inferenceLabel, inferenceMs, `PyTorch, ${mode}`, await measurePeer(inferenceJob)),
      );
    }
    if (withSearchMs === undefined) continue;
    rows.push(createRow(`${inferenceLabel}, with Sobel maps and three graph searches`, withSearchMs));
    if (tfjsDevice.description.includes('plain JavaScript')) continue;
    const tfjs = await measureNetwork(tfjsDevice, networkCase, TFJS_RUN_COUNT);
    rows.push(
      createRow(trainingLabel, trainingMs, 'tfjs-node-gpu', tfjs.trainingMs),
      createRow(inferenceLabel, inferenceMs, 'tfjs-node-gpu', tfjs.inferenceMs),
    );
  }
  return rows;
}
