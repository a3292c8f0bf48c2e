import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import sharp from 'sharp';
import { beforeAll, expect, test } from 'vitest';
import { Random } from '../../src/util/random.ts';
import { runPipeline, toSetArguments, runPipelineOrThrow } from '../support/command.ts';
import { writeTestFile, readTable, createTempDirectory } from '../support/files.ts';
import { encodeVol, encodeXml, type HeidelbergExport } from '../support/heidelberg.ts';
import {
  computeFileDigests,
  GRAPH_SEARCH_ARGUMENTS,
  buildInferenceArguments,
  writePlainScans,
  writeTinyModel,
} from '../support/results.ts';
import { waitUntil, launchPipeline } from '../support/running.ts';

const resolvePath = createTempDirectory();
const readScanBytes = (index: number) => readFileSync(resolvePath(`set/images/plain-${index % 8}.png`));
const buildArguments = (name: string, input: string, output: string, model = 'set/model') => [
  ...buildInferenceArguments(name, resolvePath(input), resolvePath(output), resolvePath(model)),
  ...GRAPH_SEARCH_ARGUMENTS,
];
const launchWatcher = (input: string, output: string, timingParameters = {}) =>
  launchPipeline([
    ...buildArguments('watch', input, output),
    ...toSetArguments({ quiet: 0.1, patience: 600, ...timingParameters }),
  ]);
const readMeasurementRows = (output: string) => readTable(resolvePath(output, 'measurements.csv'));
const readSources = (output: string) => readMeasurementRows(output).map(({ source }) => source);

/** Returns the digests of the files that one `segment` run writes for the current contents of `input`. */
async function computeReferenceDigests(input: string) {
  await runPipeline(...buildArguments('segment', input, `${input}-reference`));
  return computeFileDigests(resolvePath(`${input}-reference`));
}

let volume: HeidelbergExport;
const encodeTiff = (index: number) => sharp(readScanBytes(index)).tiff({ compression: 'lzw' }).toBuffer();

beforeAll(async () => {
  await writePlainScans(resolvePath('set'), 8);
  await writeTinyModel(resolvePath('set'));
  const frames = [0, 1, 2].map(async (index) => ({
    image: { width: 100, height: 150, pixels: await sharp(readScanBytes(index)).toColourspace('b-w').raw().toBuffer() },
    endpointsMm: [1, 1 + index / 4, 5, 1 + index / 4],
  }));
  volume = { eye: 'OD', scale: [40, 8], frames: await Promise.all(frames) };
});

test('slow, preallocated and renamed copies end with the result of the complete file, and give none before', async () => {
  writeTestFile(resolvePath('copies/early.png'), readScanBytes(0));
  const watcher = launchWatcher('copies', 'copies/results');
  await watcher.waitForFileCount(1);
  const vol = encodeVol(volume);
  writeTestFile(resolvePath('copies/empty.png'), '');
  writeTestFile(resolvePath('copies/new/slow.png'), readScanBytes(1).subarray(0, 3000));
  writeTestFile(resolvePath('copies/reserved.vol'), Buffer.from(vol).fill(0, vol.length - 30_000));
  writeTestFile(resolvePath('copies/renamed.vol.part'), vol);
  writeTestFile(resolvePath('copies/export/a.xml'), encodeXml(volume));
  writeTestFile(resolvePath('copies/export/0.tif'), await encodeTiff(0));
  // The incomplete files are older than later.png, so their debounce period has ended when its row appears.
  await sleep(300);
  writeTestFile(resolvePath('copies/later.png'), readScanBytes(2));
  await watcher.waitForCondition(() => readSources('copies/results').includes('later.png'));
  expect(readSources('copies/results')).toEqual(['early.png', 'later.png']);

  writeTestFile(resolvePath('copies/empty.png'), readScanBytes(3));
  appendFileSync(resolvePath('copies/new/slow.png'), readScanBytes(1).subarray(3000));
  writeFileSync(resolvePath('copies/reserved.vol'), vol, { flag: 'r+' });
  renameSync(resolvePath('copies/renamed.vol.part'), resolvePath('copies/renamed.vol'));
  for (const index of [1, 2]) writeTestFile(resolvePath(`copies/export/${index}.tif`), await encodeTiff(index));
  await watcher.waitForCondition(() => readMeasurementRows('copies/results').length === 13);
  await waitUntil(() =>
    expect(watcher.getEvents('status').at(-1)).toMatchObject({ done: 7, waiting: 0, failed: 0, skipped: 3 }),
  );
  expect(await watcher.stop()).toMatchObject({ status: 0, stderr: '' });
  expect(computeFileDigests(resolvePath('copies/results'))).toEqual(await computeReferenceDigests('copies'));
});

test('results follow a file that is repaired, changed, renamed or referenced by an export, and persist after its removal', async () => {
  writeTestFile(resolvePath('life/a.png'), readScanBytes(0).subarray(0, 3000));
  writeTestFile(resolvePath('life/b.vol'), encodeVol(volume));
  writeTestFile(resolvePath('life/c.png'), readScanBytes(1));
  writeTestFile(resolvePath('life/archived.png'), readScanBytes(4));
  for (const index of [0, 1, 2]) writeTestFile(resolvePath(`life/${index}.tif`), await encodeTiff(index));
  const watcher = launchWatcher('life', 'life-results', { patience: 0.5 });
  await watcher.waitForFileCount(7);
  expect(readMeasurementRows('life-results').filter(({ status }) => status === 'failed')).toMatchObject([
    { source: 'a.png', reason: expect.stringContaining('Cannot read the image') },
  ]);
  const originalMtimeMs = statSync(resolvePath('life-results/scans/c.png/0.overlay.jpg')).mtimeMs;

  writeTestFile(resolvePath('life/a.png'), readScanBytes(0));
  writeTestFile(resolvePath('life/b.vol'), encodeVol({ ...volume, frames: volume.frames.slice(2) }));
  mkdirSync(resolvePath('life/moved'));
  renameSync(resolvePath('life/c.png'), resolvePath('life/moved/d.png'));
  rmSync(resolvePath('life/archived.png'));
  writeTestFile(resolvePath('life/e.xml'), encodeXml(volume));
  const expected = ['a.png', 'archived.png', 'b.vol', 'e.xml', 'e.xml', 'e.xml', 'moved/d.png'];
  await waitUntil(() => {
    expect(readSources('life-results').toSorted()).toEqual(expected);
    expect(watcher.getEvents('status').at(-1)).toMatchObject({ done: 5, waiting: 0, failed: 0 });
  });
  await watcher.stop();
  expect(statSync(resolvePath('life-results/scans/moved/d.png/0.overlay.jpg')).mtimeMs).toBe(originalMtimeMs);
  writeTestFile(resolvePath('life/archived.png'), readScanBytes(4));
  expect(computeFileDigests(resolvePath('life-results'))).toEqual(await computeReferenceDigests('life'));
});

test('after kills at any moment, the output equals that of an uninterrupted run', async () => {
  for (let index = 0; index < 150; index++) writeTestFile(resolvePath(`burst/${index}.png`), readScanBytes(index));
  const random = new Random(6);
  for (let kill = 0; kill < 4; kill++) {
    const watcher = launchWatcher('burst', 'killed');
    await watcher.waitForCondition(
      () => existsSync(resolvePath('killed/measurements.csv')) && watcher.getEvents('status').length > 0,
    );
    await sleep(300 + random.below(600));
    await watcher.stop('SIGKILL');
    expect(new Set(readSources('killed')).size).toBe(readMeasurementRows('killed').length);
  }
  const last = launchWatcher('burst', 'killed');
  await last.waitForCondition(() => last.getEvents('status').at(-1)?.done === 150);
  await last.stop();
  expect(computeFileDigests(resolvePath('killed'))).toEqual(await computeReferenceDigests('burst'));
});

test('a missing input directory is reported once and nothing is reprocessed; a second process is rejected', async () => {
  writeTestFile(resolvePath('share/sub/a.png'), readScanBytes(0));
  const watcher = launchWatcher('share', 'kept');
  await watcher.waitForFileCount(1);
  renameSync(resolvePath('share'), resolvePath('away'));
  await watcher.waitForMessage('Retrying until it is readable');
  expect(await runPipeline(...buildArguments('segment', 'away', 'kept'), '--overwrite')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('Another process is writing'),
  });
  writeTestFile(resolvePath('away/sub/b.png'), readScanBytes(1));
  renameSync(resolvePath('away'), resolvePath('share'));
  await watcher.waitForFileCount(2);
  await watcher.stop();
  expect(watcher.getEvents('file').map(({ source }) => source)).toEqual(['sub/a.png', 'sub/b.png']);
  expect(watcher.getEvents('message').filter(({ text }) => /Cannot read|is readable again/.test(text))).toHaveLength(2);
});

test('a watcher whose output fails stops with the reason', async () => {
  writeTestFile(resolvePath('inputs/a.png'), readScanBytes(0));
  const watcher = launchWatcher('inputs', 'broken');
  await watcher.waitForFileCount(1);
  rmSync(resolvePath('broken/ledger.jsonl'));
  writeTestFile(resolvePath('inputs/b.png'), readScanBytes(1));
  expect(await watcher.finished).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^error: .*ledger\.jsonl'\n$/),
  });
  expect(readSources('broken')).toEqual(['a.png']);
});

test('segment processes only what is new or changed, wherever the scans and the model have moved to', async () => {
  for (const [index, name] of ['b', 'c', 'd', 'e', 'f'].entries())
    writeTestFile(resolvePath(`study/${name}.png`), readScanBytes(index));
  const writeManifest = (visit: number) =>
    writeTestFile(resolvePath('manifest.csv'), `file,visit\nc.png,1\nd.png,${visit}`);
  await runPipelineOrThrow(...buildArguments('segment', 'study', 'again'), '--manifest', writeManifest(1));
  renameSync(resolvePath('study'), resolvePath('moved'));
  cpSync(resolvePath('set/model'), resolvePath('copied-model'), { recursive: true });
  writeTestFile(resolvePath('moved/a.png'), readScanBytes(5));
  utimesSync(resolvePath('moved/c.png'), 1, 1);
  rmSync(resolvePath('again/scans/e.png'), { recursive: true });
  const buildSegmentArguments = (output: string) => [
    ...buildArguments('segment', 'moved', output, 'copied-model'),
    '--manifest',
    writeManifest(2),
  ];
  const listProcessedSources = async () => {
    const run = launchPipeline(buildSegmentArguments('again'));
    expect((await run.finished).status).toBe(0);
    return run.getEvents('file').map(({ source }) => source);
  };
  expect(await listProcessedSources()).toEqual(['a.png', 'd.png', 'e.png']);
  writeTestFile(resolvePath('moved/b.png'), readScanBytes(6));
  expect(await listProcessedSources()).toEqual(['b.png']);
  writeTestFile(resolvePath('moved/smith/empty.png'), '');
  writeTestFile(resolvePath('moved/smith/g.png'), readScanBytes(7));
  expect((await runPipeline(...buildSegmentArguments('again'))).status).toBe(3);
  rmSync(resolvePath('moved/smith/empty.png'));
  renameSync(resolvePath('moved/smith'), resolvePath('moved/017'));
  await runPipelineOrThrow(...buildSegmentArguments('again'));
  expect(existsSync(resolvePath('again/scans/smith'))).toBe(false);
  await runPipelineOrThrow(...buildSegmentArguments('fresh'));
  expect(computeFileDigests(resolvePath('again'))).toEqual(computeFileDigests(resolvePath('fresh')));
});
