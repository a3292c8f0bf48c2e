import { globSync } from 'node:fs';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { readSafetensors } from '../../src/formats/safetensors.ts';
import { runPipelineOrThrow } from '../support/command.ts';
import { computeRelativeError } from '../support/engines.ts';
import { readTable } from '../support/files.ts';
import { expectResultTablesToMatch, expectTableToMatch, useFixtureWorkspace } from './assertions.ts';
import { buildCheckpointArguments, SEGMENT_ARGUMENTS } from './commands.ts';

useFixtureWorkspace();

const readLabels = (file: string) => sharp(file).extractChannel(0).raw().toBuffer();

/** All weights of a model, concatenated in the order of their names. */
async function readWeights(directory: string): Promise<number[]> {
  const { tensors } = await readSafetensors(`${directory}/weights.safetensors`);
  return [...tensors.keys()].toSorted().flatMap((name) => [...tensors.get(name)!.values]);
}

test('a model of release 0.1.0 gives the same tables, boundaries and labels', async () => {
  await runPipelineOrThrow(...SEGMENT_ARGUMENTS, '--output', 'output');
  expectResultTablesToMatch('output', 'expected/unreviewed');
  const boundaryFiles = globSync('scans/*/[0-9].boundaries.csv', { cwd: 'results' });
  expect(boundaryFiles).toHaveLength(7);
  for (const name of boundaryFiles) {
    expectTableToMatch(`output/${name}`, `results/${name}`);
    const labelsName = name.replace('boundaries.csv', 'labels.png');
    const [actual, expected] = [await readLabels(`output/${labelsName}`), await readLabels(`results/${labelsName}`)];
    expect(actual).toHaveLength(expected.length);
    const differingCount = actual.filter((label, index) => label !== expected[index]).length;
    expect(differingCount / expected.length, labelsName).toBeLessThan(0.001);
  }
});

test.each(['train.graph.json', 'graphs/train.graph.json'])(
  'a checkpoint of release 0.1.0 resumes with %s to the weights of an uninterrupted run',
  async (graph) => {
    const checkpointStep = readTable('interrupted/history.csv').length;
    const initialWeights = await readWeights('interrupted/last');
    const args = [...buildCheckpointArguments(graph), '--output', 'interrupted', '--resume'];
    expect((await runPipelineOrThrow(...args)).stderr).toMatch(new RegExp(`Resuming .*step ${checkpointStep}\\b`));
    expectTableToMatch('interrupted/history.csv', 'expected/uninterrupted/history.csv');

    // The change since the checkpoint is compared, since the weights themselves are close even without training.
    const readUpdate = async (directory: string) =>
      (await readWeights(directory)).map((weight, index) => weight - initialWeights[index]!);
    for (const model of ['last', '.']) {
      const actual = await readUpdate(`interrupted/${model}`);
      const expected = await readUpdate(`expected/uninterrupted/${model}`);
      expect(computeRelativeError(actual, expected), model).toBeLessThan(0.01);
    }
  },
);
