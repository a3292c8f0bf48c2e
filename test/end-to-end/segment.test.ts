import { cpSync, existsSync, readdirSync, readFileSync, truncateSync } from 'node:fs';
import sharp from 'sharp';
import { beforeAll, expect, test, vi } from 'vitest';
import { mean } from '../../src/statistics/descriptive.ts';
import {
  evaluateOnCpu,
  runPipeline,
  toSetArguments,
  SIMULATED_MASK_ARGUMENTS,
  startPipeline,
  runPipelineOrThrow,
  TINY_TRAINING,
  trainOnCpu,
  writeSimulatedScans,
} from '../support/command.ts';
import { hasEngineTools } from '../support/engine-tools.ts';
import { xlaEnvironment } from '../support/engines.ts';
import { writeTestFile, readTable, createTempDirectory } from '../support/files.ts';

const resolvePath = createTempDirectory();
const getScanPath = (index: number) => resolvePath(`test/images/simulated-${index}.png`);
const buildSegmentArguments = (output: string, ...inputs: string[]) => [
  'segment',
  ...inputs,
  '--engine',
  'onnx',
  '--model',
  resolvePath('model'),
  '--output',
  resolvePath(output),
];
const readGreyPixels = (file: string) => sharp(file).toColourspace('b-w').raw().toBuffer();
const readBoundary = (output: string, source: string, name: string) =>
  readTable(resolvePath(output, 'scans', source, '0.boundaries.csv')).map((row) =>
    row[name] ? Number(row[name]) : NaN,
  );
const computeMeanDistance = (a: number[], b: number[]) =>
  mean(a.map((row, x) => Math.abs(row - b[x]!)).filter(Number.isFinite));

beforeAll(async () => {
  await Promise.all([writeSimulatedScans(resolvePath('train'), 40), writeSimulatedScans(resolvePath('test'), 6, 1)]);
  const values = toSetArguments({ ...TINY_TRAINING, steps: 700, rows: 150, learningRate: 0.01 });
  await trainOnCpu(resolvePath('train'), resolvePath('model'), ...SIMULATED_MASK_ARGUMENTS, ...values);
  await runPipelineOrThrow(...buildSegmentArguments('results', resolvePath('test/images')), '--scale', '11.49,3.87');
});

test('the outputs are those of the public contract', async () => {
  const rows = readTable(resolvePath('results/measurements.csv'));
  const required =
    'source frame status reason eye scale_x_um scale_y_um fovea_column subfoveal_thickness_um mean_thickness_um area_mm2 luminal_area_mm2 cvi cvi_niblack';
  expect(Object.keys(rows[0]!)).toEqual(expect.arrayContaining(required.split(' ')));
  expect(rows[5]).toMatchObject({
    source: 'simulated-5.png',
    frame: '0',
    scale_x_um: '11.49',
    scale_y_um: '3.87',
    scale_source: 'option',
  });
  expect(readTable(resolvePath('results/acquisitions.csv'))).toHaveLength(6);

  const directory = resolvePath('results/scans/simulated-0.png');
  expect(readdirSync(directory)).toEqual(['0.boundaries.csv', '0.labels.png', '0.overlay.jpg', '0.profile.csv']);
  expect(readFileSync(`${directory}/0.boundaries.csv`, 'utf8')).toMatch(/^column,ilm,bm,csi\n0,(.*\n){100}$/);
  expect(await sharp(`${directory}/0.overlay.jpg`).metadata()).toMatchObject({
    format: 'jpeg',
    width: 100,
    height: 150,
  });
  expect(new Set(await readGreyPixels(`${directory}/0.labels.png`))).toEqual(new Set([0, 1, 2, 3, 4]));
});

test('the model has learnt, and evaluate reports the Dice of the written boundaries', async () => {
  await evaluateOnCpu(
    resolvePath('test'),
    resolvePath('scores'),
    '--model',
    resolvePath('model'),
    ...SIMULATED_MASK_ARGUMENTS,
  );
  const scores = readTable(resolvePath('scores/scores.csv'));
  for (const { source, choroid_dice } of scores) {
    const [bm, csi] = [readBoundary('results', source!, 'bm'), readBoundary('results', source!, 'csi')];
    const truth = Array.from(
      await readGreyPixels(resolvePath('test/masks', source!)),
      (value) => value === 2 || value === 3,
    );
    const found = truth.map(
      (_, index) =>
        Math.floor(index / 100) + 0.5 >= bm[index % 100]! && Math.floor(index / 100) + 0.5 < csi[index % 100]!,
    );
    const dice =
      (2 * truth.filter((is, index) => is && found[index]).length) / [...truth, ...found].filter(Boolean).length;
    expect(Number(choroid_dice)).toBeCloseTo(dice, 5);
  }
  const summary = readTable(resolvePath('scores/summary.csv'))[0]!;
  expect(summary).toMatchObject({ score: 'choroid_dice', scans: '6' });
  expect(Number(summary.mean)).toBeGreaterThan(0.8);
});

test('boundaries are in rows of the original image, whatever its size', async () => {
  writeTestFile(resolvePath('sizes/note.txt'), '');
  await sharp(getScanPath(0)).resize(200, 300, { kernel: 'nearest' }).toFile(resolvePath('sizes/double.png'));
  for (const width of [1, 65, 130, 200, 270, 333])
    await sharp(getScanPath(0))
      .resize(width, 141, { fit: 'fill' })
      .toFile(resolvePath(`sizes/${width}.png`));
  await runPipeline(...buildSegmentArguments('sized', resolvePath('sizes')), ...toSetArguments({ withhold: false }));
  const halved = readBoundary('sized', 'double.png', 'bm')
    .filter((_, x) => x % 2 === 0)
    .map((row) => row / 2);
  expect(computeMeanDistance(halved, readBoundary('results', 'simulated-0.png', 'bm'))).toBeLessThan(0.3);
  expect(readTable(resolvePath('sized/measurements.csv')).map(({ status }) => status)).toEqual([
    'failed',
    ...Array(6).fill('partial'),
  ]);
  expect(readBoundary('sized', '333.png', 'csi')).toHaveLength(333);
});

test('a bad file becomes a failed row, the rest are processed, and the exit status is 3', async () => {
  for (const name of ['=a.png', 'b/cut.png', 'b/é 眼.PNG', 'c/é 眼.PNG'])
    cpSync(getScanPath(1), resolvePath('mixed', name));
  truncateSync(resolvePath('mixed/b/cut.png'), 3000);
  writeTestFile(resolvePath('mixed/empty.jpg'), '');
  await sharp(new Uint8Array(15_000), { raw: { width: 100, height: 150, channels: 1 } }).toFile(
    resolvePath('mixed/black.png'),
  );
  const args = buildSegmentArguments('mixed/results', resolvePath('mixed'));
  expect((await runPipeline(...args)).status).toBe(3);
  // The same run again is allowed, and does not take its own overlays for scans.
  expect((await runPipeline(...args)).status).toBe(3);
  expect(
    readTable(resolvePath('mixed/results/measurements.csv')).map(
      ({ source, status, reason }) => `${source} ${status} ${status === 'failed' ? reason : ''}`,
    ),
  ).toEqual([
    "'=a.png partial ",
    expect.stringMatching(/^b\/cut.png failed Cannot read the image/),
    'b/é 眼.PNG partial ',
    'black.png failed No choroid was found.',
    'c/é 眼.PNG partial ',
    'empty.jpg failed Cannot read the file: the file is empty.',
  ]);
});

test('results are not replaced by a different run unless the user says so', async () => {
  cpSync(getScanPath(0), resolvePath('inbox/a.png'));
  await runPipelineOrThrow(...buildSegmentArguments('study', resolvePath('inbox')));
  const before = readFileSync(resolvePath('study/scans/a.png/0.boundaries.csv'));
  cpSync(getScanPath(1), resolvePath('other-inbox/a.png'));
  expect(await runPipeline(...buildSegmentArguments('study', resolvePath('other-inbox')))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('holds the results of other scans'),
  });
  expect(await runPipeline(...buildSegmentArguments('study', resolvePath('inbox')), '--scale', '10,4')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('changed: scale'),
  });
  expect(
    await runPipeline(...buildSegmentArguments('study', resolvePath('study/scans/a.png/0.overlay.jpg')), '--overwrite'),
  ).toMatchObject({
    status: 2,
  });
  expect(readFileSync(resolvePath('study/scans/a.png/0.boundaries.csv'))).toEqual(before);
  await runPipelineOrThrow(...buildSegmentArguments('study', getScanPath(2)), '--overwrite');
  expect(readdirSync(resolvePath('study/scans'))).toEqual(['simulated-2.png']);
});

test("the user's own files are safe in the output directory", async () => {
  writeTestFile(resolvePath('own/measurements.csv'), 'mine');
  expect((await runPipeline(...buildSegmentArguments('own', getScanPath(0)))).status).toBe(2);
  cpSync(getScanPath(0), resolvePath('own/scans/a.png'));
  expect((await runPipeline(...buildSegmentArguments('own', getScanPath(0)), '--overwrite')).status).toBe(2);
  expect(readFileSync(resolvePath('own/measurements.csv'), 'utf8')).toBe('mine');
  expect(readdirSync(resolvePath('own/scans'))).toContain('a.png');
});

test('Ctrl-C leaves a complete row and complete files for each scan that was started', async () => {
  for (let index = 0; index < 600; index++) cpSync(getScanPath(0), resolvePath(`many/${index}.png`));
  const { child, finished } = startPipeline(buildSegmentArguments('drained', resolvePath('many')));
  await vi.waitFor(() => expect(existsSync(resolvePath('drained/scans/3.png'))).toBe(true), {
    timeout: 60_000,
    interval: 5,
  });
  child.kill('SIGINT');
  expect((await finished).status).toBe(130);
  const sources = readTable(resolvePath('drained/measurements.csv')).map(({ source }) => source!);
  expect(sources.length).toBeLessThan(600);
  expect(readdirSync(resolvePath('drained/scans'), { recursive: true })).toHaveLength(5 * sources.length);
});

test('a damaged or later model is rejected with the cause', async () => {
  cpSync(resolvePath('model'), resolvePath('damaged'), { recursive: true });
  const runWithDamagedModel = () =>
    runPipeline(...buildSegmentArguments('none', getScanPath(0)), '--model', resolvePath('damaged'));
  truncateSync(resolvePath('damaged/weights.safetensors'), 9000);
  expect(await runWithDamagedModel()).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/weights\.safetensors: .*truncated/),
  });
  writeTestFile(resolvePath('damaged/model.json'), '{"format": 2}');
  expect(await runWithDamagedModel()).toMatchObject({ status: 1, stderr: expect.stringContaining('has format 2') });
  expect(existsSync(resolvePath('none'))).toBe(false);
});

test.skipIf(!hasEngineTools).each(['xla', 'webgpu', 'tfjs'])('%s draws the lines that the CPU does', async (engine) => {
  const result = await startPipeline(
    [...buildSegmentArguments(engine, getScanPath(0), getScanPath(1)), '--engine', engine],
    {
      ...xlaEnvironment,
      PIPELINE_CACHE: resolvePath('cache'),
    },
  ).finished;
  expect(result).toMatchObject({ status: 0, stderr: expect.stringContaining(`Engine: ${engine}`) });
  for (const name of ['ilm', 'bm', 'csi']) {
    expect(
      computeMeanDistance(
        readBoundary(engine, 'simulated-1.png', name),
        readBoundary('results', 'simulated-1.png', name),
      ),
    ).toBeLessThan(engine === 'xla' ? 0.15 : 0.01);
  }
});
