import * as tf from '@tensorflow/tfjs-core';
import ort from 'onnxruntime-node';
import { afterAll, describe, expect, test } from 'vitest';
import { CHOROID, RETINA, SCLERA, TARGETS, VITREOUS, within } from '../../src/choroid/labels.ts';
import { preprocessingSchema, preprocessScan } from '../../src/choroid/preprocessing.ts';
import { getProbabilityMaps } from '../../src/choroid/probability-maps.ts';
import type { Scan } from '../../src/choroid/scan.ts';
import { STRIP_ROWS } from '../../src/choroid/strip/flatten.ts';
import { stackStripOnPatch } from '../../src/choroid/strip/training-patch.ts';
import { buildNetwork, networkSchema } from '../../src/models/architectures/index.ts';
import { exportOnnx } from '../../src/models/export.ts';
import { Predictor } from '../../src/models/inference/predictor.ts';
import { InferencePrograms } from '../../src/models/inference/programs.ts';
import { readModel, type Model } from '../../src/models/model.ts';
import { COLUMN_HEADS } from '../../src/models/tasks/column-distributions.ts';
import { loadTrainer } from '../../src/models/training/load-trainer.ts';
import { collectTrainingStateSpecs } from '../../src/nn/training/step.ts';
import { collectWeightSpecs, initializeWeights } from '../../src/nn/weights.ts';
import { simulateScan } from '../../src/simulator/simulate.ts';
import { Device } from '../../src/tensor/device.ts';
import { traceProgram } from '../../src/tensor/trace.ts';
import { Random } from '../../src/util/random.ts';
import { computeRelativeError, describeEachEngine } from '../support/engines.ts';

const [WIDTH, PATCH_ROWS] = [64, 48];
const network = buildNetwork(networkSchema.parse({ name: 'strip-cascade', widths: [4, 4], dilations: [2] }), TARGETS);
const scan = await simulateScan({ width: WIDTH, height: PATCH_ROWS }, new Random(1));
const { image, labels } = stackStripOnPatch({ ...scan, transforms: [], preprocessing: [] });
const batch = { width: WIDTH, height: image.height, count: 1, images: image.pixels, labels: labels!.pixels };
const [onnxDevice, tfjsDevice] = await Promise.all([Device.open({ name: 'onnx' }), Device.open({ name: 'tfjs' })]);
afterAll(() => Promise.all([onnxDevice.close(), tfjsDevice.close()]));

const CASCADE_STEPS = preprocessingSchema.parse([{ step: 'standardize' }, { step: 'strip' }]);
const LOSS_SETTINGS = { diceOver: 'choroid', diceWeight: 0.2 } as const;

async function runStepAndInference(device: Device) {
  const initialState = initializeWeights(collectTrainingStateSpecs(network, 'adam'), new Random(1));
  // Positive biases keep ReLUs active. An inactive map is constant, and engines break ties in pooling differently.
  for (const [name, { values }] of initialState) if (/^(?!optimizer).*(bias|shift)$/.test(name)) values.fill(0.8);
  const settings = { optimizer: 'adam', weightDecay: 0, ...LOSS_SETTINGS } as const;
  await using trainer = await loadTrainer(device, network, settings, initialState, batch);
  const loss = await trainer.step(batch, 1, 0.005, new Random());
  const state = [...(await trainer.readState())];
  const getGradients = (part: string) =>
    state.flatMap(([name, { values }]) => (name.startsWith(`optimizer/momentum/${part}/`) ? [...values] : []));

  await using programs = new InferencePrograms(device, network, initialState);
  const stripPixels = image.pixels.slice(0, WIDTH * STRIP_ROWS.total);
  const retinaMaps = await programs.getPart('retina').run(scan.image.pixels, [1, PATCH_ROWS, WIDTH, 1]);
  const stripMaps = await programs.getPart('choroid').run(stripPixels, [1, STRIP_ROWS.total, WIDTH, 1]);
  return { loss, gradients: ['retina', 'choroid'].map(getGradients), maps: [...retinaMaps, ...stripMaps] };
}

const resultCache = new Map<string, ReturnType<typeof runStepAndInference>>();
const getResults = (device: Device) =>
  resultCache.getOrInsertComputed(device.description, () => runStepAndInference(device));

describeEachEngine((getDevice, tolerance) => {
  test('the training step and both inference programs of a cascade agree with another engine', async () => {
    const actual = await getResults(getDevice());
    const expected = await getResults(getDevice().name === 'onnx' ? tfjsDevice : onnxDevice);
    expect(computeRelativeError([actual.loss], [expected.loss]), 'loss').toBeLessThan(5 * tolerance);
    expect(actual.maps).toHaveLength(5);
    for (const [index, map] of actual.maps.entries())
      expect(computeRelativeError(map, expected.maps[index]!), `map ${index}`).toBeLessThan(0.002 + tolerance);
    // Rounding changes the sign of a few ReLU inputs and the argmax of a few pooling windows, which amplifies it.
    for (const [index, gradients] of actual.gradients.entries()) {
      const error = computeRelativeError(gradients, expected.gradients[index]!);
      expect(error, `gradients of network ${index}`).toBeLessThan(0.02 + 10 * tolerance);
    }
  });
});

/** The bundled model if it is a cascade. Otherwise a cascade that starts from it, so that it finds a real BM. */
async function readTrainedCascade(): Promise<Model> {
  const model = await readModel('bundled');
  if (model.network.name === 'strip-cascade') return model;
  const weights = new Map(
    ['retina', 'choroid'].flatMap((part) =>
      Array.from(model.weights, ([name, tensor]) => [`${part}/${name}`, tensor] as const),
    ),
  );
  return { ...model, network: { ...model.network, name: 'strip-cascade' }, weights, preprocessing: CASCADE_STEPS };
}

describe("a cascade's ONNX file", () => {
  /** The tolerance that docs/plugins.md states. */
  async function expectMapsToMatch(model: Model, session: ort.InferenceSession, input: Scan): Promise<void> {
    const { width, height, pixels } = input.image;
    await using predictor = new Predictor(onnxDevice, buildNetwork(model.network, model.targets), model.weights);
    const expectedMaps = getProbabilityMaps(await predictor.predict(input));
    const outputs = await session.run({ image: new ort.Tensor('uint8', pixels.slice(), [1, 1, height, width]) });
    expect(Object.keys(outputs)).toEqual(model.targets);
    for (const target of model.targets) {
      const { data, dims } = outputs[target]!;
      expect(dims).toEqual([1, 1, height, width]);
      const expected = expectedMaps[target]!.pixels;
      const errors = (data as Float32Array).map((value, index) => Math.abs(value - expected[index]! / 255)).toSorted();
      expect(errors[Math.floor(0.999 * errors.length)], `${target}, 99.9th percentile`).toBeLessThan(0.05);
      expect(errors.reduce((sum, error) => sum + error) / errors.length, `${target}, mean`).toBeLessThan(0.005);
    }
  }

  test('matches the Predictor at two sizes, with gaps in BM, and on a blank image', async () => {
    const model = await readTrainedCascade();
    const { onnx, description } = exportOnnx(model);
    expect(description).toMatchObject({ preprocessing: [{ step: 'standardize' }, { step: 'strip' }] });
    const session = await ort.InferenceSession.create(onnx);
    for (const seed of [1, 2]) {
      const simulated = await simulateScan({ width: 384, height: 496 }, new Random(seed));
      const input = preprocessScan({ ...simulated, spacingUm: { x: 4 * seed + 4, y: 3.9 } }, model.preprocessing);
      await expectMapsToMatch(model, session, input);
      const { width, pixels } = input.image;
      const withGaps = pixels.map((value, index) => ((index % width) % 160 < 50 ? 0 : value));
      await expectMapsToMatch(model, session, { ...input, image: { ...input.image, pixels: withGaps } });
    }
    await expectMapsToMatch(model, session, {
      ...scan,
      image: { width: 64, height: 64, pixels: new Uint8Array(64 * 64) },
    });
  });

  test('has only the targets of its model, and pads an image of any size', async () => {
    const config = networkSchema.parse({ name: 'strip-cascade', widths: [4, 4] });
    const weights = initializeWeights(collectWeightSpecs(buildNetwork(config, ['choroid'])), new Random());
    const model: Model = {
      network: config,
      targets: ['choroid'],
      preprocessing: CASCADE_STEPS,
      provenance: {},
      weights,
    };
    const session = await ort.InferenceSession.create(exportOnnx(model).onnx);
    const outputs = await session.run({
      image: new ort.Tensor('uint8', new Uint8Array(50 * 70).fill(99), [1, 1, 50, 70]),
    });
    expect(Object.entries(outputs).map(([name, { dims }]) => [name, dims])).toEqual([['choroid', [1, 1, 50, 70]]]);
  });
});

describe('the CSI loss', () => {
  const [ABOVE, IN, BAND, BELOW] = [VITREOUS | RETINA, CHOROID, CHOROID | SCLERA, SCLERA].map(within) as number[];
  const EVIDENCE = [0.5, 1, 0.25, -0.5, -1, 0.75];
  /** The sums of EVIDENCE above each row. */
  const LOGITS = [0, 0.5, 1.5, 1.75, 1.25, 0.25];
  const PROBABILITIES = LOGITS.map((logit) => Math.exp(logit) / LOGITS.reduce((sum, x) => sum + Math.exp(x), 0));
  const [, , , p3, p4, p5] = PROBABILITIES as [number, number, number, number, number, number];
  const WEIGHT = 0.5;

  async function computeLoss(columns: (number | undefined)[][]): Promise<number> {
    const shape = [1, EVIDENCE.length, columns.length, 1];
    const program = traceProgram(
      { state: [shape], feeds: [{ shape, type: 'uint8' }], resultType: 'float32' },
      ([labelMap], [evidence]) => ({ results: [tf.reshape(COLUMN_HEADS.csi(evidence!, labelMap!), [1])] }),
    );
    const evidence = Float32Array.from(EVIDENCE.flatMap((value) => columns.map(() => value)));
    const loaded = await onnxDevice.load(program, [evidence]);
    const [loss] = await loaded.run([Uint8Array.from(EVIDENCE.flatMap((_, y) => columns.map((rows) => rows[y]!)))]);
    await loaded.unload();
    return loss![0]!;
  }

  const EXACT_COLUMN = [ABOVE, IN, IN, BELOW, BELOW, BELOW];
  const OPEN_COLUMN = [ABOVE, IN, IN, BAND, BAND, BAND];
  const UNLABELLED_COLUMN = [0, 0, 0, 0, 0, 0];

  test.each([
    ['the cross-entropy of an exact row', [EXACT_COLUMN], -Math.log(p3)],
    ['the mean cross-entropy of the rows of a band', [[ABOVE, IN, IN, BAND, BELOW, BELOW]], -Math.log(p3 * p4) / 2],
    ['that of the total probability below a choroid that has no sclera', [OPEN_COLUMN], -Math.log(p3 + p4 + p5)],
    [
      'the mean over the labelled columns',
      [EXACT_COLUMN, UNLABELLED_COLUMN, OPEN_COLUMN],
      -Math.log(p3 * (p3 + p4 + p5)) / 2,
    ],
    ['0 without labels', [UNLABELLED_COLUMN], 0],
  ])('is %s', async (_, columns, expected) => {
    expect(await computeLoss(columns)).toBeCloseTo(WEIGHT * expected, 5);
  });
});
