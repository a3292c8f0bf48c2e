import ort from 'onnxruntime-node';
import { afterAll, expect, test } from 'vitest';
import { TARGETS, type Target } from '../../src/choroid/labels.ts';
import { preprocessScan } from '../../src/choroid/preprocessing.ts';
import { simulateScan } from '../../src/simulator/simulate.ts';
import type { Size } from '../../src/imaging/plane.ts';
import {
  ARCHITECTURES,
  buildNetwork,
  getArchitectureName,
  networkSchema,
} from '../../src/models/architectures/index.ts';
import { exportOnnx } from '../../src/models/export.ts';
import { Predictor } from '../../src/models/inference/predictor.ts';
import { InferencePrograms } from '../../src/models/inference/programs.ts';
import { readModel, type Model } from '../../src/models/model.ts';
import { initializeWeights, collectWeightSpecs } from '../../src/nn/weights.ts';
import { Random } from '../../src/util/random.ts';
import { Device } from '../../src/tensor/device.ts';

const device = await Device.open({ name: 'onnx' });
afterAll(() => device.close());

function createUntrainedModel(name: string): Model {
  const config = networkSchema.parse(name === 'compact-unet' ? name : { name, width: 4 });
  const network = buildNetwork(config, TARGETS);
  return {
    network: config,
    targets: [...network.targets],
    preprocessing: [],
    provenance: {},
    weights: initializeWeights(collectWeightSpecs(network), new Random()),
  };
}

const createFeeds = ({ width, height }: Size, pixels: Uint8Array) => ({
  image: new ort.Tensor('uint8', pixels.slice(), [1, 1, height, width]),
});
const computeMaxError = (probabilities: unknown, bytes: Uint8Array) =>
  (probabilities as Float32Array).reduce(
    (max, value, index) => Math.max(max, Math.abs(255 * value - bytes[index]!)),
    0,
  );

/** The maximum difference between the ONNX file's probabilities and the Predictor's, in units of 1/255. */
async function compareWithPredictor(model: Model, onnx: Uint8Array, sizes: Size[]): Promise<number> {
  const session = await ort.InferenceSession.create(onnx);
  await using predictor = new Predictor(device, buildNetwork(model.network, model.targets), model.weights);
  const differences = [];
  for (const size of sizes) {
    const scan = preprocessScan(await simulateScan(size, new Random()), model.preprocessing);
    const [outputs, { probabilities }] = [
      await session.run(createFeeds(size, scan.image.pixels)),
      await predictor.predict(scan),
    ];
    expect(Object.keys(outputs)).toEqual(model.targets);
    for (const [name, { data, dims }] of Object.entries(outputs)) {
      expect(dims).toEqual([1, 1, size.height, size.width]);
      differences.push(computeMaxError(data, probabilities[name as Target]!.pixels));
    }
  }
  return Math.max(...differences);
}

test('the ONNX file of bundled-0.1 matches the Predictor at two sizes', async () => {
  const model = await readModel('bundled-0.1');
  const { onnx, description } = exportOnnx(model);
  expect(
    await compareWithPredictor(model, onnx, [
      { width: 768, height: 496 },
      { width: 333, height: 401 },
    ]),
  ).toBeLessThan(1.1);
  expect(description).toMatchObject({ preprocessing: [{ step: 'shrink', rows: 640 }, { step: 'mirror' }] });
});

const RECURRENT_NETWORKS = ['unet-rnn', 'unet-combined'];
const PATCH_CLASSIFIERS = ['cifar-cnn', 'complex-cnn', 'patch-rnn'];
const SIZES = [
  { width: 70, height: 50 },
  { width: 40, height: 130 },
];

test.each(
  ARCHITECTURES.map(getArchitectureName).filter(
    // cascade.test.ts covers strip-cascade.
    (name) => ![...RECURRENT_NETWORKS, ...PATCH_CLASSIFIERS, 'strip-cascade'].includes(name),
  ),
)('%s takes any size', async (name) => {
  const model = createUntrainedModel(name);
  expect(await compareWithPredictor(model, exportOnnx(model).onnx, SIZES)).toBeLessThan(0.6);
});

test.each(RECURRENT_NETWORKS)('%s needs a size', async (name) => {
  const model = createUntrainedModel(name);
  expect(() => exportOnnx(model)).toThrow('Give --size');
  expect(await compareWithPredictor(model, exportOnnx(model, SIZES[0]).onnx, SIZES.slice(0, 1))).toBeLessThan(0.6);
});

test.each(PATCH_CLASSIFIERS)('%s takes one patch', async (name) => {
  const model = createUntrainedModel(name);
  const { image } = await simulateScan({ width: 32, height: 32 }, new Random());
  const { classes } = await (
    await ort.InferenceSession.create(exportOnnx(model).onnx)
  ).run(createFeeds(image, image.pixels));
  await using programs = new InferencePrograms(device, buildNetwork(model.network, model.targets), model.weights);
  expect(computeMaxError(classes!.data, (await programs.run(image.pixels, [1, 32, 32, 1]))[0]!)).toBeLessThan(0.6);
});
