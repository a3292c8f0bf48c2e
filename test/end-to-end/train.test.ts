import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import sharp from 'sharp';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { readCheckpoint } from '../../src/nn/training/checkpoint.ts';
import {
  runPipeline,
  toSetArguments,
  SIMULATED_MASK_ARGUMENTS,
  startPipeline,
  runPipelineOrThrow,
  TINY_TRAINING,
  writeSimulatedScans,
} from '../support/command.ts';
import { hasEngineTools } from '../support/engine-tools.ts';
import { computeRelativeError, xlaEnvironment } from '../support/engines.ts';
import { writeTestFile, readTable, createTempDirectory } from '../support/files.ts';

const getTempPath = createTempDirectory();
const STEPS = 200;
const buildTrainingArguments = (output: string, values = {}, input = 'data') => [
  ...'run train.graph.json --engine onnx'.split(' '),
  '--input',
  getTempPath(input),
  '--output',
  getTempPath(output),
  ...SIMULATED_MASK_ARGUMENTS,
  ...toSetArguments({ ...TINY_TRAINING, steps: STEPS, patchesPerScan: 7, ...values }),
];
const readTrainingFiles = (directory: string) =>
  ['weights.safetensors', 'last/weights.safetensors', 'history.csv', 'model.json'].map((name) =>
    readFileSync(getTempPath(directory, name), 'base64'),
  );
const readLosses = (directory: string) =>
  readTable(getTempPath(directory, 'history.csv')).map(({ loss }) => Number(loss));
const readDescription = (directory: string) => JSON.parse(readFileSync(getTempPath(directory, 'model.json'), 'utf8'));

async function interruptTraining(args: string[], signal: NodeJS.Signals, triggerText: string) {
  const { child, output, finished } = startPipeline(args);
  await vi.waitFor(() => expect(output.stderr).toContain(triggerText), { timeout: 60_000, interval: 5 });
  child.kill(signal);
  return finished;
}

let log: string;
beforeAll(async () => {
  await writeSimulatedScans(getTempPath('data'), 12);
  log = (await runPipelineOrThrow(...buildTrainingArguments('model'), '--workers', '2')).stderr;
});

test('the model is that of the best validation, and the history has every step', () => {
  const history = readTable(getTempPath('model/history.csv'));
  const best = history.toSorted((a, b) => Number(a.validation_score) - Number(b.validation_score)).at(-1)!;
  expect(history.map(({ step }) => Number(step))).toEqual(Array.from({ length: STEPS }, (_, index) => index + 1));
  expect(history.filter((row) => row.validation_score)).toHaveLength(11);
  expect(readDescription('model')).toMatchObject({
    format: 1,
    targets: ['retina', 'choroid', 'vessels'],
    provenance: { step: Number(best.step) },
  });
  expect(readDescription('model/last').provenance.step).toBe(STEPS);
  expect(log).toMatch(/200\/200 steps, loss [\d.]+, \d+ patches\/s, device waited [\d.]+%/);
  expect(log).not.toContain('\u001b');
});

describe('the same seed gives the same bytes', () => {
  test('with one worker', async () => {
    await runPipelineOrThrow(...buildTrainingArguments('one-worker'), '--workers', '1');
    expect(readTrainingFiles('one-worker')).toEqual(readTrainingFiles('model'));
  });

  test('after being killed, and then stopped, and resumed each time', async () => {
    await interruptTraining(buildTrainingArguments('resumed'), 'SIGKILL', 'Epoch 3');
    const stepsAfterKill = (await readCheckpoint(getTempPath('resumed/checkpoint.safetensors'))).losses.length;
    const stopped = await interruptTraining([...buildTrainingArguments('resumed'), '--resume'], 'SIGINT', 'Epoch 6');
    expect(stopped).toMatchObject({
      status: 130,
      stderr: expect.stringContaining(`Resuming after step ${stepsAfterKill}.`),
    });
    expect(stopped.stderr).toContain(`Stopped after step ${readLosses('resumed').length}.`);
    expect(readLosses('resumed').length).toBeLessThan(STEPS);
    await runPipelineOrThrow(...buildTrainingArguments('resumed'), '--resume', '--workers', '1');
    expect(readTrainingFiles('resumed')).toEqual(readTrainingFiles('model'));
  });

  test('with dropout, too', async () => {
    const values = { network: { name: 'unet', width: 2 }, steps: 60, patchesPerScan: 4 };
    await runPipelineOrThrow(...buildTrainingArguments('dropout', values));
    await interruptTraining(buildTrainingArguments('dropout-resumed', values), 'SIGKILL', 'Epoch 2');
    await runPipelineOrThrow(...buildTrainingArguments('dropout-resumed', values), '--resume');
    expect(readTrainingFiles('dropout-resumed')).toEqual(readTrainingFiles('dropout'));
  });

  test('and another seed does not', async () => {
    await runPipelineOrThrow(...buildTrainingArguments('reseeded', { steps: 1 }), '--seed', '1');
    expect(readLosses('reseeded')[0]).not.toBe(readLosses('model')[0]);
  });
});

test('a model is not replaced without --overwrite', async () => {
  cpSync(getTempPath('model'), getTempPath('kept'), { recursive: true });
  const rejections = [
    await runPipeline(...buildTrainingArguments('kept')),
    await runPipeline(...buildTrainingArguments('kept', { steps: 5 }), '--resume'),
    await runPipeline(...buildTrainingArguments('kept'), '--model', getTempPath('kept'), '--overwrite'),
    await runPipeline(
      'segment',
      getTempPath('data/images'),
      '--model',
      getTempPath('kept'),
      '--output',
      getTempPath('kept'),
    ),
  ];
  expect(rejections.map(({ status }) => status)).toEqual([2, 2, 2, 2]);
  expect(rejections[1]!.stderr).toContain('changed: steps');
  expect((await runPipeline(...buildTrainingArguments('kept', { retina: 9 }), '--overwrite')).status).toBe(1);
  expect(readTrainingFiles('kept')).toEqual(readTrainingFiles('model'));

  writeTestFile(getTempPath('kept/notes.txt'), 'mine');
  await runPipelineOrThrow(...buildTrainingArguments('kept', { steps: 2 }), '--overwrite');
  expect(readLosses('kept')).toHaveLength(2);
  expect(readFileSync(getTempPath('kept/notes.txt'), 'utf8')).toBe('mine');
});

test('training from a model starts from its weights', async () => {
  await runPipelineOrThrow(
    ...buildTrainingArguments('tuned', { steps: 3, simulatedShare: 0 }),
    '--model',
    getTempPath('model'),
  );
  expect(readLosses('tuned')[0]).toBeLessThan(0.5 * readLosses('model')[0]!);
  expect(readDescription('tuned').provenance.base).toMatch(/^[\da-f]{64}$/);
});

test('every problem of the data is listed before the first step', async () => {
  cpSync(getTempPath('data'), getTempPath('faulty'), { recursive: true });
  const createUniformPng = (width: number, value: number) =>
    sharp(new Uint8Array(width * 150).fill(value), { raw: { width, height: 150, channels: 1 } }).png();
  rmSync(getTempPath('faulty/masks/simulated-0.png'));
  rmSync(getTempPath('faulty/images/simulated-1.png'));
  await createUniformPng(90, 2).toFile(getTempPath('faulty/masks/simulated-2.png'));
  await createUniformPng(100, 77).toFile(getTempPath('faulty/masks/simulated-3.png'));
  writeTestFile(getTempPath('faulty/images/simulated-4.png'), 'text');
  cpSync(getTempPath('faulty/masks/simulated-5.png'), getTempPath('faulty/masks/simulated-5.tif'));

  const { status, stderr } = await runPipeline(...buildTrainingArguments('never', {}, 'faulty'));
  expect(status, stderr).toBe(1);
  expect(existsSync(getTempPath('never'))).toBe(false);
  [
    'no mask',
    'no image',
    '90 x 150, but the image is 100 x 150',
    'no meaning given: 77',
    'Cannot read the image',
    'differ only in their endings',
  ].forEach((problem, index) => expect(stderr).toMatch(new RegExp(`${problem}.*\\n +simulated-${index}\\.png`)));
});

test('a loss that is not finite stops the run with its cause, and no model is written', async () => {
  const { status, stderr } = await runPipeline(...buildTrainingArguments('diverged', { learningRate: 1e30 }));
  expect(status, stderr).toBe(1);
  expect(existsSync(getTempPath('diverged/weights.safetensors'))).toBe(false);
  expect(stderr).toMatch(/The loss was NaN at step \d+ .*Lower the learning rate/);
});

test.skipIf(!hasEngineTools).each(['xla', 'webgpu', 'tfjs'])(
  'the command trains on %s as on the CPU',
  async (engine) => {
    const values = { steps: 3, patchWidth: 32, patchHeight: 32, batchSize: 2 };
    await runPipelineOrThrow(...buildTrainingArguments(`cpu-${engine}`, values));
    const result = await startPipeline([...buildTrainingArguments(engine, values), '--engine', engine], {
      ...xlaEnvironment,
      PIPELINE_CACHE: getTempPath('cache'),
    }).finished;
    expect(result).toMatchObject({ status: 0, stderr: expect.stringContaining(`Engine: ${engine}`) });
    expect(computeRelativeError(readLosses(engine), readLosses(`cpu-${engine}`))).toBeLessThan(
      engine === 'xla' ? 0.02 : 1e-3,
    );
  },
);
