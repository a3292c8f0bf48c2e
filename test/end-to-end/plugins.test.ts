import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { getInstalledPath } from '../../src/util/installation.ts';
import {
  runPipeline,
  toSetArguments,
  SIMULATED_MASK_ARGUMENTS,
  runPipelineOrThrow,
  TINY_TRAINING,
  writeSimulatedScans,
} from '../support/command.ts';
import { writeTestFile, readTable, createTempDirectory } from '../support/files.ts';

const getTempPath = createTempDirectory();
const getExamplePath = (name: string) => getInstalledPath('examples', name);
const SHORT_TRAINING_ARGUMENTS = toSetArguments({ steps: 30, simulatedScans: 4, patchWidth: 64, patchHeight: 64 });

beforeAll(() => writeSimulatedScans(getTempPath('scans'), 3));

/**
 * Writes the plugin's `source`, and a graph that passes the simulated scans through its stage "mine". Returns the
 * graph's path.
 */
function writePluginGraph(name: string, plugin: string, source?: string): string {
  if (source !== undefined) writeTestFile(getTempPath(name, plugin), source);
  const stages = [
    {
      id: 'files',
      type: 'find-labelled',
      options: { paths: getTempPath('scans'), legend: { retina: 1, choroid: 2, vessel: 3, sclera: 4 } },
    },
    { id: 'read', type: 'read', from: 'files' },
    { id: 'step', type: 'mine', from: 'read' },
    { id: 'write', type: 'write-labelled', from: 'step' },
  ];
  return writeTestFile(getTempPath(name, 'graph.json'), JSON.stringify({ format: 1, plugins: [plugin], stages }));
}

const buildPluginSource = (run: string, define = 'defineMap') =>
  `import { ${define}, ports, z } from 'choroid-pipeline';
   export const stages = { mine: ${define}({ summary: 'Mine.', options: z.strictObject({}), input: ports.scans, output: ports.scans, ${run} }) };`;

test.each(['plugin.js', 'plugin.mjs', 'package'])('a plugin may be a %s, outside any installation', async (name) => {
  const source = buildPluginSource('run: (scan) => scan');
  writeTestFile(getTempPath(name, 'node_modules/package/package.json'), '{ "type": "module", "exports": "./main.js" }');
  writeTestFile(getTempPath(name, 'node_modules/package/main.js'), source);
  const graph = writePluginGraph(name, name, name === 'package' ? undefined : source);
  expect((await runPipelineOrThrow('run', graph, '--output', getTempPath(name, 'out'))).stderr).toContain(
    '3 done, 0 failed.',
  );
});

test('a plugin may use TypeScript syntax that Node cannot strip', async () => {
  const source = `enum Mode { Identity = 1 }\n${buildPluginSource('run: (scan) => (Mode.Identity === 1 ? scan : scan.image)')}`;
  const { stderr } = await runPipelineOrThrow(
    'run',
    writePluginGraph('enum', 'mine.ts', source),
    '--output',
    getTempPath('enum/out'),
  );
  expect(stderr).toContain('3 done, 0 failed.');
});

test.each([
  [
    'throws',
    buildPluginSource("run() { throw new TypeError('Oops'); }"),
    1,
    /Stage "step" failed on simulated-0\.png: "mine" of the plugin .*mine\.ts threw: Oops\n.*mine\.ts:2/,
  ],
  [
    'returns-an-image',
    buildPluginSource('run: (scan) => scan.image'),
    1,
    /Stage "step" failed on simulated-0\.png: "mine" of the plugin .*mine\.ts must emit scans, but its output is invalid\. image: expected object/,
  ],
  [
    'cuts-pixels',
    buildPluginSource('run: (scan) => ({ ...scan, image: { ...scan.image, width: 3 } })'),
    1,
    /mine\.ts must emit scans.*image: expected width x height pixels/,
  ],
  [
    'yields-bare-values',
    buildPluginSource('*run({ value }) { yield value; }', 'defineExpand'),
    1,
    /Stage "step" failed on simulated-0\.png: "mine" of the plugin .*mine\.ts must emit items of the form/,
  ],
  ['has-a-typo', 'export const stages = {', 2, /The plugin .*mine\.ts cannot be loaded: .*Unexpected token/s],
  [
    'lacks-an-import',
    "import 'absent'; export const stages = {};",
    2,
    /The plugin .*mine\.ts cannot be loaded: Cannot find module 'absent'/,
  ],
  [
    'exports-a-function',
    'export const stages = { mine: () => 1 };',
    2,
    /mine\.ts cannot be loaded: stages\.mine: expected the result of defineMap/,
  ],
  ['exports-nothing', 'export const other = 1;', 2, /mine\.ts cannot be loaded: expected an export named stages/],
  ['is-absent', undefined, 2, /The plugin mine\.ts was not found/],
])('the error for a plugin that %s names the plugin', async (name, source, status, message) => {
  const result = await runPipeline(
    'run',
    writePluginGraph(name, 'mine.ts', source),
    '--output',
    getTempPath(name, 'out'),
  );
  expect(result).toMatchObject({ status, stderr: expect.stringMatching(message) });
});

test('an output directory is rejected after its plugin has changed', async () => {
  const runWithPlugin = (source: string) =>
    runPipeline('run', writePluginGraph('changed', 'mine.ts', source), '--output', getTempPath('changed/out'));
  expect(await runWithPlugin(buildPluginSource('run: (scan) => scan'))).toMatchObject({ status: 0 });
  expect(await runWithPlugin(buildPluginSource('run: (scan) => ({ ...scan })'))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('changed: plugins'),
  });
});

describe('the examples', () => {
  test('denoise.ts adds a stage', async () => {
    await runPipelineOrThrow(
      'run',
      getExamplePath('denoise.graph.json'),
      '--input',
      getTempPath('scans'),
      '--output',
      getTempPath('scores'),
      ...SIMULATED_MASK_ARGUMENTS,
    );
    expect(readTable(getTempPath('scores/scores.csv')).map(({ status }) => status)).toEqual(['ok', 'ok', 'ok']);
    expect((await runPipelineOrThrow('stages', 'denoise', '--plugin', getExamplePath('denoise.ts'))).stdout).toMatch(
      /reach +2 +Columns to each side/,
    );
  });

  test('a model trained with a custom preprocessing stage rejects scans that skipped it', async () => {
    await runPipelineOrThrow('init', 'train.graph.json', getTempPath('own/train.json'));
    const graph = JSON.parse(readFileSync(getTempPath('own/train.json'), 'utf8'));
    for (const stage of graph.stages.filter(({ id }: { id: string }) => /^(validation-)?preprocess$/.test(id))) {
      graph.stages.push({ id: `${stage.id}-denoise`, type: 'denoise', from: stage.from });
      stage.from = `${stage.id}-denoise`;
    }
    writeTestFile(getTempPath('own/train.json'), JSON.stringify({ ...graph, plugins: [getExamplePath('denoise.ts')] }));
    await runPipelineOrThrow(
      'run',
      getTempPath('own/train.json'),
      '--output',
      getTempPath('own/model'),
      ...toSetArguments({ ...TINY_TRAINING, steps: 2, simulatedScans: 2 }),
    );
    const { status, stderr } = await runPipeline(
      'segment',
      getTempPath('scans/images'),
      '--model',
      getTempPath('own/model'),
      '--output',
      getTempPath('own/results'),
    );
    expect(stderr).toContain('{"step":"custom","name":"denoise","options":{"reach":2}}');
    expect(status).toBe(1);
  });

  test('dilated-net.ts adds a network and a loss', async () => {
    const plugin = ['--plugin', getExamplePath('dilated-net.ts')];
    await runPipelineOrThrow(
      'run',
      'train.graph.json',
      ...plugin,
      '--output',
      getTempPath('dilated'),
      ...toSetArguments({ network: 'dilated-net', loss: 'tversky' }),
      ...SHORT_TRAINING_ARGUMENTS,
    );
    const losses = readTable(getTempPath('dilated/history.csv')).map(({ loss }) => Number.parseFloat(loss!));
    // Unlike the standard loss, this one cannot exceed 1.
    expect(Math.max(...losses)).toBeLessThanOrEqual(1);
    expect(Math.min(...losses.slice(-5))).toBeLessThan(0.7 * losses[0]!);
    const evaluateArguments = [
      'run',
      'evaluate.graph.json',
      '--input',
      getTempPath('scans'),
      '--model',
      getTempPath('dilated'),
      '--output',
      getTempPath('dilated-scores'),
      ...SIMULATED_MASK_ARGUMENTS,
    ];
    expect((await runPipeline(...evaluateArguments)).stderr).toContain(
      'needs the network "dilated-net". Give the plugin',
    );
    await runPipelineOrThrow(...evaluateArguments, ...plugin);
    await runPipelineOrThrow(
      'export',
      '--model',
      getTempPath('dilated'),
      '--output',
      getTempPath('dilated.onnx'),
      ...plugin,
    );
    expect((await runPipelineOrThrow('networks', ...plugin)).stdout).toContain('dilated-net');
  });

  test('library.ts runs with plain node', async () => {
    await runPipelineOrThrow(
      'run',
      'simulate.graph.json',
      '--output',
      getTempPath('large'),
      ...toSetArguments({ count: 1 }),
    );
    const { stdout } = await promisify(execFile)(process.execPath, [
      getExamplePath('library.ts'),
      getTempPath('large/images'),
    ]);
    expect(stdout).toMatch(/^simulated-0\.png: \d\d\.\d\n$/);
  });
});
