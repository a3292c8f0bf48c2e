// Rewrites fixtures/0.1.0 with a built checkout of release 0.1.0 (commit 28dd98d):
//   node test/upgrade/generate-fixtures.ts <checkout>
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempDisposableSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import sharp from 'sharp';
import type { Edit, Stroke } from '../../src/choroid/correction.ts';
import { startReview } from '../support/browser.ts';
import { runPipelineOrThrow, startPipeline, TINY_TRAINING, toSetArguments } from '../support/command.ts';
import { encodeVol } from '../support/heidelberg.ts';
import {
  buildCheckpointArguments,
  BUNDLED_SEGMENT_ARGUMENTS,
  CUSTOM_TRAINING_ARGUMENTS,
  RECORDED_RUNS,
  SEGMENT_ARGUMENTS,
  toLabelledArguments,
  WATCH_ARGUMENTS,
} from './commands.ts';
import { FIXTURE_DIRECTORY, packFixtures } from './fixture-files.ts';
import { openFrame, reviewFrame } from './review-client.ts';

const RELEASE_COMMIT = '28dd98d';
const SCAN_SIZE = { width: 96, height: 128 };
const COPIED_GRAPHS = ['segment', 'watch', 'train', 'evaluate', 'kugelman-unet', 'kugelman-patch', 'choroidnet'];
const MANIFEST = `file,subject,eye,fovea,fovea_frame,visit
accepted.png,s1,OD,48,,1
corrected.png,s2,OS,,,1
rejected.png,s3,OD,48,,2
volume.vol,s4,,48,1,2
`;

const readJson = (file: string) => JSON.parse(readFileSync(file, 'utf8'));
const writeJson = (file: string, value: unknown) => writeFileSync(file, `${JSON.stringify(value)}\n`);

const simulateScans = (output: string, count: number, seed: number) =>
  runPipelineOrThrow(
    ...`run simulate.graph.json --output ${output} --seed ${seed}`.split(' '),
    ...toSetArguments({ count, ...SCAN_SIZE }),
  );

async function writeScans(): Promise<void> {
  await simulateScans('labelled', 3, 1);
  await simulateScans('held-out', 1, 3);
  mkdirSync('scans');
  for (const [index, name] of ['accepted', 'corrected', 'rejected'].entries())
    cpSync(`labelled/images/simulated-${index}.png`, `scans/${name}.png`);
  // Frames that repeat one image compress to little more than one frame.
  const pixels = await sharp('scans/accepted.png').extractChannel(0).raw().toBuffer();
  const frames = [4.9, 4.4, 3.9, 3.4].map((y) => ({ image: { ...SCAN_SIZE, pixels }, endpointsMm: [1, y, 6.76, y] }));
  writeFileSync('scans/volume.vol', encodeVol({ frames, scale: [60, 10], eye: 'OD' }));
  writeFileSync('manifest.csv', MANIFEST);

  // The graph in docs/graphs.md uses the default mask legend, in which 255 is the choroid.
  cpSync('labelled/images/simulated-0.png', 'choroid-only/images/0.png');
  mkdirSync('choroid-only/masks');
  const labels = await sharp('labelled/masks/simulated-0.png').extractChannel(0).raw().toBuffer();
  const mask = labels.map((label) => (label === 2 || label === 3 ? 255 : 0));
  await sharp(mask, { raw: { ...SCAN_SIZE, channels: 1 } }).toFile('choroid-only/masks/0.png');
}

/** Copies a graph with the example plugins listed, and a denoise stage before each scan's preprocessing. */
function writeDenoisedGraph(name: string): void {
  const graph = readJson(`graphs/${name}.graph.json`);
  for (const stage of graph.stages.filter(({ id }: { id: string }) => /^(validation-)?preprocess$/.test(id))) {
    graph.stages.push({ id: `${stage.id}-denoise`, type: 'denoise', from: stage.from });
    stage.from = `${stage.id}-denoise`;
  }
  const plugins = ['../examples/denoise.ts', '../examples/dilated-net.ts'];
  writeJson(`graphs/${name}-denoised.graph.json`, { ...graph, plugins });
}

async function copyGraphs(): Promise<void> {
  for (const name of [...COPIED_GRAPHS.map((graph) => `${graph}.graph.json`), 'kugelman-unet.experiment.json']) {
    await runPipelineOrThrow('init', name, `graphs/${name}`);
    // `init` writes the absolute URL of its installation's schema. Replace it, so that no local path is committed.
    const graph = readJson(`graphs/${name}`);
    graph.$schema &&= 'file:///opt/choroid-pipeline/pipelines/graph.schema.json';
    writeJson(`graphs/${name}`, graph);
  }
  for (const name of ['train', 'evaluate']) writeDenoisedGraph(name);
}

function copyDocumentedCode(checkout: string): void {
  cpSync(path.join(checkout, 'examples'), 'examples', { recursive: true });
  mkdirSync('docs');
  for (const [page, language, index, name] of [
    ['plugins.md', 'ts', 0, 'invert.ts'],
    ['plugins.md', 'ts', 1, 'program.ts'],
    ['graphs.md', 'json', 0, 'example.graph.json'],
    ['experiments.md', 'json', 0, 'grid.experiment.json'],
  ] as const) {
    const text = readFileSync(path.join(checkout, 'docs', page), 'utf8');
    const codeBlocks = [...text.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 'gs'))];
    writeFileSync(`docs/${name}`, codeBlocks[index]![1]!);
  }
}

async function trainModels(): Promise<void> {
  await simulateScans('training-set', 24, 2);
  const parameters = { ...TINY_TRAINING, patchHeight: 128, steps: 600, learningRate: 0.01, rows: 128 };
  const args = toLabelledArguments('train.graph.json --output model', parameters);
  await runPipelineOrThrow(...args.with(args.indexOf('labelled'), 'training-set'));
  await runPipelineOrThrow(...CUSTOM_TRAINING_ARGUMENTS, '--set', 'steps=150', '--output', 'custom-model');
}

/** Runs a command, and sends it `signal` once its output matches `pattern`. Returns the exit status. */
async function interruptPipeline(args: string[], pattern: RegExp, signal: NodeJS.Signals): Promise<number | null> {
  const { child, output, finished } = startPipeline(args);
  while (child.exitCode === null && !pattern.test(output.stdout + output.stderr)) await sleep(1);
  child.kill(signal);
  return (await finished).status;
}

async function writeCheckpoint(): Promise<void> {
  const args = buildCheckpointArguments('train.graph.json');
  await runPipelineOrThrow(...args, '--output', 'expected/uninterrupted');
  const status = await interruptPipeline([...args, '--output', 'interrupted'], /Epoch 1/, 'SIGINT');
  if (status !== 130) throw new Error(`Expected the interrupted training to exit with status 130, found ${status}.`);
}

const createStroke = (fromX: number, toX: number, y: number): Stroke => [
  [fromX, y],
  [toX, y],
];

/** Edits of every kind. The CSI is redrawn 24 rows below BM around column 48. */
async function createEdits(url: string, source: string, frame: number): Promise<Edit[]> {
  const bmRow = (await openFrame(url, source, frame)).correction.automatic.boundaries.bm[48]!;
  return [
    { kind: 'line', boundary: 'csi', points: createStroke(38, 58, bmRow + 24) },
    { kind: 'absent', boundary: 'bm', points: createStroke(0, 3, bmRow) },
    { kind: 'unclear', boundary: 'csi', points: createStroke(92, 95, bmRow) },
    { kind: 'vessel', radius: 2, points: createStroke(40, 55, bmRow + 18) },
    { kind: 'stroma', radius: 2, points: createStroke(30, 45, bmRow + 8) },
    { kind: 'rest-is-stroma' },
    { kind: 'fovea', column: 47, time: 1 },
  ];
}

async function writeReviewedResults(): Promise<void> {
  await runPipelineOrThrow(...SEGMENT_ARGUMENTS, '--output', 'results');
  cpSync('results', 'expected/unreviewed', { recursive: true });
  await runPipelineOrThrow(...BUNDLED_SEGMENT_ARGUMENTS, '--output', 'bundled-results');
  for (const directory of ['results', 'bundled-results']) {
    const { url, stop } = await startReview(directory);
    try {
      await reviewFrame(url, 'accepted.png', 0, { verdict: 'accepted' });
      await reviewFrame(url, 'corrected.png', 0, { edits: await createEdits(url, 'corrected.png', 0) });
      if (directory === 'bundled-results') continue;
      await reviewFrame(url, 'rejected.png', 0, { verdict: 'rejected' });
      await reviewFrame(url, 'volume.vol', 0, { verdict: 'accepted' });
      await reviewFrame(url, 'volume.vol', 1, { edits: await createEdits(url, 'volume.vol', 1) });
      await reviewFrame(url, 'volume.vol', 3, { verdict: 'rejected' });
    } finally {
      await stop();
    }
  }
}

async function recordRuns(): Promise<void> {
  for (const { name, args } of RECORDED_RUNS) await runPipelineOrThrow(...args, '--output', `expected/${name}`);
  await interruptPipeline([...WATCH_ARGUMENTS, '--output', 'expected/watch', '--json'], /"done":4/, 'SIGTERM');
}

if (process.argv.length !== 3) throw new Error('Usage: node test/upgrade/generate-fixtures.ts <checkout>');
const checkout = path.resolve(process.argv[2]!);
const commit = execFileSync('git', ['-C', checkout, 'rev-parse', 'HEAD'], { encoding: 'utf8' }).trim();
if (!commit.startsWith(RELEASE_COMMIT)) throw new Error(`Expected ${checkout} at ${RELEASE_COMMIT}, found ${commit}.`);
process.env.TEST_PIPELINE_CLI = path.join(checkout, 'dist', 'cli.js');

using workspace = mkdtempDisposableSync(path.join(tmpdir(), 'choroid-fixtures-'));
process.chdir(workspace.path);
await writeScans();
copyDocumentedCode(checkout);
await copyGraphs();
await trainModels();
await writeCheckpoint();
await writeReviewedResults();
await recordRuns();
process.chdir(checkout);

// Omitted: report.html, which embeds 300 kB of script and which every run rewrites.
rmSync(FIXTURE_DIRECTORY, { recursive: true, force: true });
packFixtures(workspace.path, [
  'manifest.csv',
  '{labelled,held-out,choroid-only}/{images,masks}/*',
  '{scans,graphs,docs,examples}/*',
  '{model,custom-model}/{model.json,weights.safetensors}',
  '{results,bundled-results,interrupted}/**/!(report.html)',
  'expected/{unreviewed,watch}/{measurements,acquisitions}.csv',
  'expected/uninterrupted/{history.csv,weights.safetensors,last/weights.safetensors}',
  ...RECORDED_RUNS.flatMap(({ name, tables }) => tables.map((table) => `expected/${name}/${table}`)),
]);
