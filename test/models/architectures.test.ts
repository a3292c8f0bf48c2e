import { afterAll, describe, expect, test } from 'vitest';
import { extractBoundaryPatches, getPatchRectangle } from '../../src/choroid/boundary-patches.ts';
import { TARGETS } from '../../src/choroid/labels.ts';
import { cropPlane } from '../../src/imaging/plane.ts';
import {
  ARCHITECTURES,
  buildNetwork,
  getArchitectureName,
  networkSchema,
} from '../../src/models/architectures/index.ts';
import { InferencePrograms } from '../../src/models/inference/programs.ts';
import type { ResolvedNetwork } from '../../src/models/network.ts';
import { classifyEveryPixel } from '../../src/models/tasks/patch-classes.ts';
import { loadTrainer } from '../../src/models/training/load-trainer.ts';
import { collectTrainingStateSpecs } from '../../src/nn/training/step.ts';
import { getBatchShape, type ImageBatch } from '../../src/nn/training/trainer.ts';
import { collectWeightSpecs, countParameters, initializeWeights } from '../../src/nn/weights.ts';
import { simulateScan } from '../../src/simulator/simulate.ts';
import { Device } from '../../src/tensor/device.ts';
import { makeEngineDisposable } from '../../src/tensor/disposable.ts';
import type { DisposableEngine } from '../../src/tensor/engine.ts';
import { Random } from '../../src/util/random.ts';
import { computeRelativeError, describeEachFloat32EngineExceptOnnx } from '../support/engines.ts';

const createNetwork = (config: object) => buildNetwork(networkSchema.parse(config), TARGETS);
const getParameterCount = (config: object) => countParameters(collectWeightSpecs(createNetwork(config)));
const onnxDevice = await Device.open({ name: 'onnx' });
/** Uses one thread. On ops this small, several threads spin while they wait for each other, and stall under CPU load. */
const onnxEngine = makeEngineDisposable({
  description: onnxDevice.description,
  load: (program, state) => onnxDevice.load(program, state, 1),
  close: () => onnxDevice.close(),
});
afterAll(() => onnxEngine.close());

describe('parameter counts', () => {
  test.each(
    Object.entries({
      unet: 487_412,
      'unet-residual': 733_892,
      'unet-cse': 498_292,
      'unet-sse': 487_652,
      'unet-scse': 498_532,
      drunet: 39_729,
      'unet-plus-plus': 2_204_961,
    }),
  )('%s equals its released code', (name, count) => expect(getParameterCount({ name })).toBe(count));

  test.each([
    ['cifar-cnn', [143_588, 209_124, 340_196, 340_196]],
    ['complex-cnn', [549_604, 1_204_964, 2_908_900, 2_515_684]],
    ['patch-rnn', [43_046, 51_238, 67_622, 67_622]],
  ])('%s equals its released code at each patch size', (name, counts) => {
    expect(['32x32', '64x32', '64x64', '128x32'].map((patch) => getParameterCount({ name, patch }))).toEqual(counts);
  });

  test.each(['choroidnet', 'resunet'])("%s is within a tenth of the paper's 4.5 million", (name) => {
    expect(Math.abs(getParameterCount({ name }) / 4.5e6 - 1)).toBeLessThan(0.1);
  });
});

const patchSourceScan = await simulateScan({ width: 16, height: 96 }, new Random(1));
const denseScans = await Promise.all([1, 2].map((seed) => simulateScan({ width: 16, height: 48 }, new Random(seed))));

/** `patchCount` applies only to a patch classifier. */
function createBatch({ task: { inputSize } }: ResolvedNetwork, patchCount: number): ImageBatch {
  if (inputSize) {
    const shard = { index: 0, of: 64 / patchCount };
    return extractBoundaryPatches(patchSourceScan.image, patchSourceScan.labels!, inputSize, new Random(), shard);
  }
  const concatPlanes = (plane: 'image' | 'labels') =>
    Uint8Array.from(denseScans.flatMap((scan) => [...scan[plane]!.pixels]));
  return { width: 16, height: 48, count: 2, images: concatPlanes('image'), labels: concatPlanes('labels') };
}

async function trainNetwork(engine: DisposableEngine, network: ResolvedNetwork, batch: ImageBatch, stepCount: number) {
  const initialState = initializeWeights(collectTrainingStateSpecs(network, 'adam'), new Random(1));
  // Positive biases keep ReLUs active. An inactive map is constant, and engines break ties in pooling differently.
  for (const [name, { values }] of initialState)
    if (stepCount === 1 && /^(?!optimizer).*(bias|shift)$/.test(name)) values.fill(0.8);
  const settings = { optimizer: 'adam', weightDecay: 0, diceOver: 'regions', diceWeight: 1 } as const;
  await using trainer = await loadTrainer(engine, network, settings, initialState, batch);
  const losses = [];
  for (let step = 1; step <= stepCount; step++) losses.push(await trainer.step(batch, step, 0.005, new Random()));
  return { losses, state: await trainer.readState(), initialState };
}

const createSmallConfig = (name: string, width: number) =>
  name === 'compact-unet' ? { name, widths: [2 * width, 2 * width] } : { name, width };
// A cascade trains on stacked batches, which cascade.test.ts covers.
const NAMES = ARCHITECTURES.map(getArchitectureName).filter((name) => name !== 'strip-cascade');
const CONFIGS = [
  ...NAMES.map((name) => createSmallConfig(name, name === 'unet-plus-plus' ? 8 : 4)),
  { ...createSmallConfig('drunet', 4), output: 'vessels' },
  ...[1, 2, 3, 4].map((ablation) => ({ ...createSmallConfig('choroidnet', 4), ablation })),
];

test.each(CONFIGS)('%j overfits a small batch', async (config) => {
  const network = createNetwork(
    'dropBlock' in networkSchema.parse(config) ? { ...config, dropBlock: { block: 3, keep: 0.98 } } : config,
  );
  const { losses } = await trainNetwork(onnxEngine, network, createBatch(network, 16), 300);
  expect(Math.min(...losses.slice(-10))).toBeLessThan(0.15 * losses[0]!);
});

describe("ChoroidNET's ablations", () => {
  test.each([
    [0, ['layer', 'vessels']],
    [1, []],
    [2, ['vessels']],
    [3, ['layer']],
    [4, ['layer', 'vessels']],
  ])('ablation %i has dilated convolutions in the modules %j', (ablation, expected) => {
    const specs = collectWeightSpecs(createNetwork({ name: 'choroidnet', ablation }));
    const isDilated = (module: string) => specs.some(({ name }) => name.startsWith(`${module}/bottom/dilated`));
    expect(['layer', 'vessels'].filter(isDilated)).toEqual(expected);
  });

  test('the vessel map depends on the layer map, except in ablation 4', async () => {
    async function predictVessels(ablation: number, layerBias: number) {
      const network = createNetwork({ ...createSmallConfig('choroidnet', 2), ablation });
      const weights = initializeWeights(collectWeightSpecs(network), new Random());
      weights.get('layer/head/bias')!.values.fill(layerBias);
      await using programs = new InferencePrograms(onnxEngine, network, weights);
      return (await programs.run(createBatch(network, 0).images, [2, 48, 16, 1]))[1];
    }
    expect(await predictVessels(0, 9)).not.toEqual(await predictVessels(0, -9));
    expect(await predictVessels(4, 9)).toEqual(await predictVessels(4, -9));
  });
});

test('the device extracts the same patches from a scan as training does', async () => {
  const network = createNetwork({ name: 'cifar-cnn', width: 2, patch: '64x32' });
  const patchSize = network.task.inputSize!;
  const weights = initializeWeights(collectWeightSpecs(network), new Random());
  await using programs = new InferencePrograms(onnxEngine, network, weights);
  const { image } = await simulateScan({ width: 21, height: 19 }, new Random());
  const edges = await classifyEveryPixel(programs, image, patchSize, [2, 20]);
  for (const [x, y] of [
    [2, 0],
    [11, 9],
    [19, 18],
  ] as const) {
    const [classes] = await programs.run(cropPlane(image, getPatchRectangle(x, y, patchSize)).pixels, [1, 64, 32, 1]);
    expect([edges.ilm, edges.bm, edges.csi].map(({ pixels }) => pixels[y * 21 + x])).toEqual([...classes!.subarray(1)]);
  }
  expect(new Set(edges.bm.pixels).size).toBeGreaterThan(3);
});

test.each([
  ['cifar-cnn', 'unet', 'needs a label for each patch, but the batch has 1536 labels for 2 patches'],
  ['unet', 'cifar-cnn', 'needs a label for each pixel, but the batch has 4 labels for 4096 pixels'],
])('%s rejects a batch for %s', async (name, otherName, message) => {
  const batch = createBatch(createNetwork({ name: otherName }), 4);
  await expect(trainNetwork(onnxEngine, createNetwork({ name, width: 2 }), batch, 1)).rejects.toThrow(message);
});

async function runStepAndInference(engine: DisposableEngine, name: string) {
  const network = createNetwork(createSmallConfig(name, 2));
  const batch = createBatch(network, 4);
  const { losses, state, initialState } = await trainNetwork(engine, network, batch, 1);
  await using programs = new InferencePrograms(engine, network, initialState);
  const maps = await programs.run(batch.images, getBatchShape(batch));
  const gradients = [...state].flatMap(([key, { values }]) =>
    key.startsWith('optimizer/momentum') ? [...values] : [],
  );
  return { losses, gradients, maps: maps.flatMap((map) => [...map]) };
}

const onnxResults = new Map<string, ReturnType<typeof runStepAndInference>>();

// xla and webgpu take seconds to compile each program, so they skip the variants whose blocks unet-combined also has.
const NAMES_WITH_DISTINCT_BLOCKS = NAMES.filter((name) => !/^unet-(residual|rnn|cse|sse|scse)$/.test(name));

// bf16 changes only convolutions, which the tests of ops and of a whole step cover.
describeEachFloat32EngineExceptOnnx((getDevice, tolerance, settings) => {
  test.each(settings.name === 'tfjs' ? NAMES : NAMES_WITH_DISTINCT_BLOCKS)(
    '%s trains and predicts as on onnx',
    async (name) => {
      expect(getDevice().name).not.toBe(onnxDevice.name);
      const [actual, expected] = await Promise.all([
        runStepAndInference(getDevice(), name),
        onnxResults.getOrInsertComputed(name, () => runStepAndInference(onnxEngine, name)),
      ]);
      expect(computeRelativeError(actual.losses, expected.losses)).toBeLessThan(tolerance);
      expect(computeRelativeError(actual.maps, expected.maps)).toBeLessThan(0.002);
      // Rounding changes the sign of a few ReLU inputs and the argmax of a few pooling windows, which amplifies it.
      expect(computeRelativeError(actual.gradients, expected.gradients)).toBeLessThan(0.02);
    },
  );
});
