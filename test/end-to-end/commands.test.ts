import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { getInstalledPath } from '../../src/util/installation.ts';
import { runPipeline, toSetArguments, startPipeline, runPipelineOrThrow, TINY_TRAINING } from '../support/command.ts';
import { writeTestFile, readTable, createTempDirectory } from '../support/files.ts';

const getTempPath = createTempDirectory();
const runWithJsonOutput = async (...args: string[]) => JSON.parse((await runPipeline(...args, '--json')).stdout);

test.each([
  [['sgement'], 'Did you mean segment?'],
  [['run', 'segment.graph.json', '--output', getTempPath('x')], 'Give --input'],
  [['segment', getTempPath('none'), '--output', getTempPath('x'), '--model', '.'], 'No such file or directory'],
  [['segment', '.', '--output', getTempPath('x'), '--model', '.', '--scale', '11,49,3,87'], 'two positive numbers'],
  [['segment', '.', '--output', getTempPath('x'), '--model', '.', '--scale', '0.0115,0.0039'], 'not a plausible scale'],
  [['run', 'train.graph.json'], 'Give a directory with --output'],
  [['run', 'train.graph.json', '--output', getTempPath('x'), '--set', 'stpes=1'], 'Did you mean "steps"?'],
  [['run', 'train.graph.json', '--output', getTempPath('x'), '--workers', '0'], 'an integer from 1'],
  [['run', 'train.graph.json', '--output', getTempPath('x'), '--input', getTempPath()], 'no directory "images"'],
])('a usage error exits with status 2: %j', async (args, message) => {
  expect(await runPipeline(...args)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  expect(existsSync(getTempPath('x'))).toBe(false);
});

test('with no input, train.graph.json trains on simulated scans', async () => {
  await runPipelineOrThrow(
    'run',
    'train.graph.json',
    '--output',
    getTempPath('simulated'),
    ...toSetArguments({ ...TINY_TRAINING, steps: 2, simulatedScans: 3 }),
  );
  expect(readTable(getTempPath('simulated/history.csv'))).toHaveLength(2);
});

test('an engine that cannot start fails the run', async () => {
  const result = await startPipeline(['run', 'train.graph.json', '--output', getTempPath('x'), '--engine', 'xla'], {
    PIPELINE_XLA_PLUGIN: getTempPath('none.so'),
  }).finished;
  expect(result).toMatchObject({ status: 1, stderr: expect.stringMatching(/^error: The xla engine cannot start/) });
});

test('check lists the problems of an invalid graph, and the parameters of a valid one', async () => {
  const graph = writeTestFile(
    getTempPath('bad.json'),
    JSON.stringify({ format: 1, stages: [{ id: 'a', type: 'simulat' }] }),
  );
  expect((await runPipeline('check', graph)).status).toBe(2);
  expect((await runWithJsonOutput('check', graph)).problems).toEqual([
    { path: '$.stages[0].type', message: 'Unknown stage type "simulat".', suggestion: 'Did you mean "simulate"?' },
  ]);
  expect((await runPipelineOrThrow('check', 'train.graph.json', '--set', 'steps=7')).stdout).toMatch(/steps +7 /);
});

test('listings print JSON', async () => {
  expect(await runWithJsonOutput('networks')).toContainEqual(
    expect.objectContaining({ name: 'compact-unet', parameters: 502_104 }),
  );
  expect(await runWithJsonOutput('stages')).toContainEqual(
    expect.objectContaining({ name: 'batch', inputs: { input: 'scans' }, output: 'batches' }),
  );
  expect((await runWithJsonOutput('doctor')).engines).toContainEqual(
    expect.objectContaining({ name: 'onnx', works: true }),
  );
});

const MGU_DIRECTORY = getInstalledPath('..', 'shared', 'data', 'mgu', 'validation');

test.skipIf(!existsSync(MGU_DIRECTORY))(
  'real scans with masks of many layers train a model',
  { tags: ['real-scans'] },
  async () => {
    const maskArguments = toSetArguments({ choroid: 230, retina: '26-204', disc: 255 });
    await runPipelineOrThrow(
      'run',
      'train.graph.json',
      '--input',
      MGU_DIRECTORY,
      '--output',
      getTempPath('mgu'),
      ...maskArguments,
      ...toSetArguments({ ...TINY_TRAINING, steps: 2 }),
    );
    expect(JSON.parse(readFileSync(getTempPath('mgu/model.json'), 'utf8'))).toMatchObject({
      targets: ['retina', 'choroid'],
      provenance: { training: { scans: 22, subjects: 11 }, validation: { scans: 2, subjects: 1 } },
    });
  },
);
