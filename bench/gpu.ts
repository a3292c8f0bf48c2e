// Needs an NVIDIA GPU and the XLA plugin. Compilation is excluded from the timings, for the peers too.
import { mkdirSync } from 'node:fs';
import path from 'node:path';
import { TARGETS } from '../src/choroid/labels.ts';
import { getDefaultWorkerCount } from '../src/graphs/session.ts';
import { buildNetwork, networkSchema } from '../src/models/architectures/index.ts';
import { Predictor } from '../src/models/inference/predictor.ts';
import { collectWeightSpecs, initializeWeights } from '../src/nn/weights.ts';
import { simulateScan } from '../src/simulator/simulate.ts';
import { Device } from '../src/tensor/device.ts';
import { Random } from '../src/util/random.ts';
import { startPipeline, toSetArguments } from '../test/support/command.ts';
import { captureError, createRow, measureMedianMs, measurePeer } from './compare.ts';
import {
  computeSteadyStateMs,
  ensureSimulatedDataset,
  linkCopies,
  MASK_LEGEND,
  measureSegmentationMs,
} from './scans.ts';

/** Runs choroidnet.graph.json through the CLI, and kills the process after `stepCount` steps. */
async function measureTraining(input: string, outputDirectory: string, batchSize: number, stepCount: number) {
  const startTime = Date.now();
  const { child, finished, output } = startPipeline([
    ...'run choroidnet.graph.json --overwrite --engine xla --json'.split(' '),
    '--input',
    input,
    '--output',
    outputDirectory,
    ...toSetArguments({ ...MASK_LEGEND, batchSize }),
  ]);
  child.stdout!.on('data', () => {
    if (output.stdout.includes(`"unit":"steps","done":${stepCount},`)) child.kill('SIGKILL');
  });
  const { stdout, stderr } = await finished;
  const events = stdout
    .split('\n')
    .filter((line) => line.includes('"unit":"steps"') && line.endsWith('}'))
    .map((line) => JSON.parse(line));
  if (events.length < stepCount) {
    throw new Error(`Training ended after ${events.length} of ${stepCount} steps:\n${stderr}`);
  }
  const timestamps = events.map(({ time }) => Date.parse(time));
  return {
    stepMs: computeSteadyStateMs(timestamps),
    firstStepMs: timestamps[0]! - startTime,
    deviceWait: /device waited .*/.exec(events.at(-1).details)![0],
  };
}

async function measurePatchClassifierMs(): Promise<number> {
  await using device = await Device.open({ name: 'xla' });
  const network = buildNetwork(networkSchema.parse('cifar-cnn'), TARGETS);
  await using predictor = new Predictor(device, network, initializeWeights(collectWeightSpecs(network), new Random()));
  const scan = await simulateScan({ width: 1536, height: 496 }, new Random());
  return await measureMedianMs(() => predictor.predict(scan), 3, 1);
}

export async function measureGpuTraining(directory: string, batchSize: number, stepCount: number) {
  const input = await ensureSimulatedDataset(directory, 768, 496);
  const outputDirectory = path.join(directory, 'gpu-model');
  // The first run fills the compile cache.
  await measureTraining(input, outputDirectory, batchSize, 1);
  const { stepMs, firstStepMs, deviceWait } = await measureTraining(input, outputDirectory, batchSize, stepCount);
  const rows = [];
  for (const mode of ['eager', 'compiled']) {
    const peerMs = await measurePeer({
      job: 'measure_training_from_files',
      directory: input,
      mode,
      batch_size: batchSize,
      step_count: stepCount / 2,
      worker_count: getDefaultWorkerCount(),
    });
    rows.push(
      createRow(`ChoroidNET, files to steps, batch ${batchSize}, ${deviceWait}`, stepMs, `PyTorch, ${mode}`, peerMs),
    );
  }
  return [...rows, createRow('time to the first step, with a warm compile cache', firstStepMs)];
}

export async function measureGpuInference(directory: string) {
  const resolvePath = (name: string) => path.join(directory, name);
  const images = path.join(await ensureSimulatedDataset(directory, 768, 768), 'images');
  const copies = linkCopies(images, resolvePath('gpu-scans'), 30);
  mkdirSync(resolvePath('peer-results'));
  const peerMs = await measurePeer({
    job: 'measure_segmentation',
    directory: copies,
    output_directory: resolvePath('peer-results'),
    worker_count: getDefaultWorkerCount(),
  });
  const rows = [];
  for (const engine of ['xla', 'webgpu'] as const) {
    const input = engine === 'xla' ? copies : images;
    const ms = await captureError(() => measureSegmentationMs(input, { output: resolvePath(engine), engine }));
    rows.push(
      createRow(`768 x 768 files to all outputs, ${engine}`, ms, 'PyTorch, bf16, with a pool of writers', peerMs),
    );
  }
  return [...rows, createRow('cifar-cnn on every pixel of 1536 x 496', await captureError(measurePatchClassifierMs))];
}
