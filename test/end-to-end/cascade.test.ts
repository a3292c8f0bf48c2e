// The commands on a strip-cascade with untrained weights, with the labelled scans and graphs of release 0.1.0.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { beforeEach, describe, expect, test } from 'vitest';
import { TARGETS } from '../../src/choroid/labels.ts';
import { preprocessingSchema } from '../../src/choroid/preprocessing.ts';
import { Pipeline } from '../../src/library/index.ts';
import { buildNetwork, networkSchema } from '../../src/models/architectures/index.ts';
import { readModel, writeModel } from '../../src/models/model.ts';
import { collectWeightSpecs, initializeWeights } from '../../src/nn/weights.ts';
import { simulateScan } from '../../src/simulator/simulate.ts';
import { Random } from '../../src/util/random.ts';
import { runPipeline, runPipelineOrThrow } from '../support/command.ts';
import { readTable, writeTestFile } from '../support/files.ts';
import { encodeVol } from '../support/heidelberg.ts';
import { useFixtureWorkspace } from '../upgrade/assertions.ts';
import { toArguments, toLabelledArguments } from '../upgrade/commands.ts';

useFixtureWorkspace();

const NETWORK = { name: 'strip-cascade', widths: [8, 12, 16], dilations: [2] };
/** Coarse pixels keep the standardised scans small. */
const PREPROCESSING = preprocessingSchema.parse([
  { step: 'standardize', lateralUm: 60, axialUm: 10 },
  { step: 'strip' },
]);
const TRAINING = { steps: 2, batchSize: 2, patchWidth: 48, patchHeight: 64, simulatedShare: 0 };
const FINE_TUNING = { ...TRAINING, model: 'cascade' };

beforeEach(async () => {
  const network = networkSchema.parse(NETWORK);
  const weights = initializeWeights(collectWeightSpecs(buildNetwork(network, TARGETS)), new Random(1));
  await writeModel('cascade', {
    network,
    targets: [...TARGETS],
    preprocessing: PREPROCESSING,
    provenance: {},
    weights,
  });
});

async function writeScansWithStoredLines(): Promise<void> {
  const { image } = await simulateScan({ width: 96, height: 160 }, new Random(1));
  const lines = [50, 80].map((row) => Array.from({ length: image.width }, () => row));
  const frames = [{ image, endpointsMm: [0, 0, 4.8, 0], lines }];
  for (const name of ['a', 'b']) writeTestFile(`stored/${name}.vol`, encodeVol({ frames, scale: [50, 9], eye: 'OD' }));
}

async function trainAndReadModel(args: string[]) {
  await runPipelineOrThrow(...args, '--output', 'tuned');
  expect(readTable('tuned/history.csv').map(({ loss }) => Number(loss))).toEqual([
    expect.toSatisfy(Number.isFinite),
    expect.toSatisfy(Number.isFinite),
  ]);
  return readModel('tuned');
}

describe('fine-tuning', () => {
  test.each([
    [
      'masks with a retina and vessels, mixed with simulated scans',
      toLabelledArguments('train.graph.json', { ...FINE_TUNING, simulatedShare: 0.5 }),
    ],
    ["those masks, with release 0.1.0's graph", toLabelledArguments('graphs/train.graph.json', FINE_TUNING)],
    [
      'masks of the choroid alone',
      toArguments('run train.graph.json --input labelled', { ...FINE_TUNING, choroid: '2-3', background: '1,4' }),
    ],
    ['reviewed results', toArguments('run train.graph.json --input results', FINE_TUNING)],
    ['stored lines', toArguments('run train.graph.json --input stored', FINE_TUNING)],
  ])('keeps the network, targets and preprocessing on %s', async (_, args) => {
    await writeScansWithStoredLines();
    expect(await trainAndReadModel(args)).toMatchObject({
      network: NETWORK,
      targets: TARGETS,
      preprocessing: PREPROCESSING,
    });
  });

  test("trains both networks with a plugin's loss that reads `choroid`", async () => {
    const args = toLabelledArguments('train.graph.json --plugin examples/dilated-net.ts', {
      ...FINE_TUNING,
      loss: 'tversky',
    });
    const [tuned, base] = [await trainAndReadModel(args), await readModel('cascade')];
    for (const name of ['retina/regions/bias', 'choroid/regions/bias'])
      expect(tuned.weights.get(name)!.values, name).not.toEqual(base.weights.get(name)!.values);
  });

  test("gives a plugin's loss every head that the model of release 0.1.0 has", async () => {
    writeFileSync(
      'heads.ts',
      `import { defineLoss, standardLoss, tf } from 'choroid-pipeline/networks';
      export const losses = { heads: defineLoss({ summary: 'Reads each head.', compute: (output, labels, settings) =>
        tf.add(standardLoss(output, labels, settings), tf.mean(tf.mul(tf.sigmoid(output.vessels), tf.sigmoid(output.fovea)))) }) };`,
    );
    const args = toLabelledArguments('train.graph.json --plugin heads.ts', { ...FINE_TUNING, loss: 'heads' });
    const [tuned, base] = [await trainAndReadModel(args), await readModel('cascade')];
    for (const name of ['retina/fovea/bias', 'choroid/vessels/bias'])
      expect(tuned.weights.get(name)!.values, name).not.toEqual(base.weights.get(name)!.values);
  });

  test('takes a custom step before the preprocess stage', async () => {
    const { preprocessing } = await trainAndReadModel(
      toLabelledArguments('graphs/train-denoised.graph.json', FINE_TUNING),
    );
    expect(preprocessing.map(({ step }) => step)).toEqual(['custom', 'standardize', 'strip']);
    await runPipelineOrThrow(
      ...toLabelledArguments('graphs/evaluate-denoised.graph.json --model tuned --output scores'),
    );
  });

  test('takes a custom step after the preprocess stage', async () => {
    const graph = JSON.parse(readFileSync('graphs/train-denoised.graph.json', 'utf8'));
    const stages = Object.fromEntries(graph.stages.map((stage: { id: string }) => [stage.id, stage]));
    for (const id of ['preprocess', 'validation-preprocess'])
      [stages[id].from, stages[`${id}-denoise`].from] = [stages[`${id}-denoise`].from, id];
    stages.cache.from = 'preprocess-denoise';
    stages.train.from.validation = 'validation-preprocess-denoise';
    writeFileSync('graphs/after.graph.json', JSON.stringify(graph));
    const { preprocessing } = await trainAndReadModel(toLabelledArguments('graphs/after.graph.json', FINE_TUNING));
    expect(preprocessing.map(({ step }) => step)).toEqual(['standardize', 'custom', 'strip']);
  });
});

describe('training from scratch', () => {
  const parameters = { ...TRAINING, network: NETWORK };

  test('uses the preprocessing that the network needs, and predicts only what is labelled', async () => {
    const args = toArguments('run train.graph.json --input labelled', {
      ...parameters,
      choroid: '2-3',
      background: '1,4',
    });
    expect(await trainAndReadModel(args)).toMatchObject({
      targets: ['choroid'],
      preprocessing: [{ step: 'standardize', lateralUm: 11.5, axialUm: 3.9 }, { step: 'strip' }],
    });
    await runPipelineOrThrow(...toLabelledArguments('evaluate.graph.json --model tuned --output scores'));
  });

  test("with release 0.1.0's graph names the missing steps", async () => {
    const args = toLabelledArguments('graphs/train.graph.json --output tuned', {
      ...parameters,
      patchWidth: 64,
      patchHeight: 320,
    });
    const { status, stderr } = await runPipeline(...args);
    expect(stderr).toMatch(/strip-cascade needs the preprocessing .*standardize.*"network": "\$network"/);
    expect(status).toBe(1);
  });
});

test.each([
  [
    'a manifest',
    { paths: ['labelled'], manifest: 'scales.csv', legend: { retina: '1', choroid: '2-3', sclera: '4' } },
    { x: 40, y: 8 },
  ],
  ['a header', { paths: ['stored'] }, { x: 50, y: 9 }],
  ['the results that were reviewed', { paths: ['results'] }, { x: 60, y: 10 }],
])('a labelled scan gets its scale from %s', async (_, options, expected) => {
  await writeScansWithStoredLines();
  writeFileSync('scales.csv', 'file,scale_x_um,scale_y_um\nsimulated-0.png,40,8\n');
  const pipeline = new Pipeline();
  const scans = pipeline.add('read', { from: pipeline.add('find-labelled', { options }) });
  const [first] = await Array.fromAsync(pipeline.results(scans, { workers: 1 }));
  expect(first).toMatchObject({ value: { spacingUm: expected } });
});

test.each(['layers', 'graph-search'])('evaluate scores every scan with search=%s', async (search) => {
  await runPipelineOrThrow(...toLabelledArguments('evaluate.graph.json --model cascade --output scores', { search }));
  expect(readTable('scores/scores.csv')).toHaveLength(3);
});

test.each([
  ['evaluate.graph.json', 'predict', { model: 'cascade' }],
  ['evaluate.graph.json', 'boundaries', { model: 'cascade' }],
  ['train.graph.json', 'batch', FINE_TUNING],
])('--preview draws %s at %s', async (graph, stage, parameters) => {
  const { stderr } = await runPipelineOrThrow(...toLabelledArguments(`${graph} --preview ${stage}`, parameters));
  expect(existsSync(/Wrote (.*)\.$/m.exec(stderr)![1]!), stderr).toBe(true);
});

test('export writes one file, with a map for each target', async () => {
  await runPipelineOrThrow('export', '--model', 'cascade', '--output', 'cascade.onnx');
  expect(JSON.parse(readFileSync('cascade.onnx.json', 'utf8'))).toMatchObject({
    input: { name: 'image', type: 'uint8', shape: [1, 1, 'height', 'width'] },
    outputs: TARGETS.map((name) => ({ name, type: 'float32', shape: [1, 1, 'height', 'width'] })),
  });
});
