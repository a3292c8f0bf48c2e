import { cpSync, readdirSync, readFileSync, statSync } from 'node:fs';
import sharp from 'sharp';
import { beforeAll, expect, test, vi } from 'vitest';
import {
  runPipeline,
  toSetArguments,
  SIMULATED_MASK_ARGUMENTS,
  startPipeline,
  runPipelineOrThrow,
  writeSimulatedScans,
} from '../support/command.ts';
import { writeTestFile, readTable, createTempDirectory } from '../support/files.ts';

const getTempPath = createTempDirectory();
const SCAN_NAMES = ['CNV-1-1', 'CNV-1-2', 'CNV-2-1', 'DME-3-1', 'DME-4-1', 'NORMAL-5-1', 'NORMAL-6-1', 'NORMAL-6-2'];
const buildExperimentArguments = (name: string, output: string, values: object, ...extraArguments: string[]) => [
  ...`run ${name}.experiment.json --engine onnx --output`.split(' '),
  getTempPath(output),
  '--input',
  getTempPath('a'),
  ...SIMULATED_MASK_ARGUMENTS,
  ...toSetArguments(values),
  ...extraArguments,
];
const readColumn = (file: string, name: string) => readTable(getTempPath(file)).map((row) => row[name]);
const KHAING_VALUES = { network: { width: 2 }, patchSize: 64, steps: 4, patchesPerScan: 4 };
const KUGELMAN_VALUES = { left: 10, right: 20, maxStep: 3, steps: 3 };

beforeAll(async () => {
  await Promise.all([
    writeSimulatedScans(getTempPath('raw'), 8),
    writeSimulatedScans(getTempPath('b'), 4, 1),
    writeSimulatedScans(getTempPath('c'), 3, 2),
    writeSimulatedScans(getTempPath('d'), 3, 3),
  ]);
  for (const directory of ['images', 'masks'])
    SCAN_NAMES.forEach((name, index) =>
      cpSync(getTempPath(`raw/${directory}/simulated-${index}.png`), getTempPath(`a/${directory}/${name}.png`)),
    );
});

test("Khaing's grid cross-validates by subject, resumes after a kill, and reports by group", async () => {
  const args = buildExperimentArguments('khaing', 'folds', {
    ...KHAING_VALUES,
    folds: 2,
    architecture: 'ChoroidNET,DRUNET-vessels',
  });
  const { child, output, finished } = startPipeline(args);
  await vi.waitFor(() => expect(output.stderr).toContain('Cell 3 of 4'), { timeout: 100_000, interval: 5 });
  child.kill('SIGKILL');
  await finished;
  const getWeightsMtime = () =>
    statSync(getTempPath('folds/cells/ChoroidNET/fold-2/model/weights.safetensors')).mtimeMs;
  const mtimeBeforeResume = getWeightsMtime();
  await runPipelineOrThrow(...args);
  expect(getWeightsMtime()).toBe(mtimeBeforeResume);

  const subjects = [1, 2].map((fold) => readColumn(`folds/cells/ChoroidNET/fold-${fold}/scores/scores.csv`, 'subject'));
  expect(subjects.flat().toSorted()).toEqual(SCAN_NAMES.map((name) => name.slice(0, -2)));
  expect(subjects[0]!.filter((subject) => subjects[1]!.includes(subject))).toEqual([]);
  const { training, validation } = JSON.parse(
    readFileSync(getTempPath('folds/cells/ChoroidNET/fold-1/model/model.json'), 'utf8'),
  ).provenance;
  expect(training.scans + validation.scans).toBe(subjects[1]!.length);

  const rows = readTable(getTempPath('folds/comparison.csv'));
  expect(
    rows
      .filter(({ variant }) => variant === 'ChoroidNET')
      .map(({ group, scans }) => `${group} ${scans}`)
      .toSorted(),
  ).toEqual(['CNV 3', 'DME 2', 'NORMAL 3', 'all 8']);
  expect(rows.find(({ variant }) => variant === 'DRUNET-vessels')).toMatchObject({
    layer_dice: '',
    vessel_roc_auc: expect.stringMatching(/^0\./),
    seconds_per_scan: expect.stringMatching(/\d/),
  });
  expect(readFileSync(getTempPath('folds/comparison.md'), 'utf8')).toMatch(
    /\| ChoroidNET +\| 8 +\| [\d,]+ +\| [\d.]+ +\| [\d.]+ ± [\d.]+/,
  );

  const changedRun = await runPipeline(...args, '--set', 'steps=5');
  expect(changedRun).toMatchObject({ status: 2, stderr: expect.stringContaining('changed: steps') });
});

test('several models are scored on several test sets', async () => {
  const dataSetArguments = ['--input', getTempPath('b'), '--test', getTempPath('c'), '--test', getTempPath('d')];
  await runPipelineOrThrow(
    ...buildExperimentArguments(
      'khaing',
      'table-6',
      { ...KHAING_VALUES, separate: true, architecture: 'DRUNET-layer' },
      ...dataSetArguments,
    ),
  );
  expect(readTable(getTempPath('table-6/comparison.csv')).map((row) => `${row.trained_on} ${row.tested_on}`)).toEqual([
    '1-a 1-c',
    '1-a 2-d',
    '2-b 1-c',
    '2-b 2-d',
  ]);
});

test("Kugelman's U-Net grid gives the comparison with the baseline, the ANOVA and the pairwise comparisons", async () => {
  const values = { ...KUGELMAN_VALUES, architecture: 'Standard,Combined', network: { width: 2 } };
  await runPipelineOrThrow(...buildExperimentArguments('kugelman-unet', 'unets', values, '--test', getTempPath('b')));
  expect(readColumn('unets/comparison.csv', 'variant')).toEqual([
    'Standard.plain',
    'Standard.CE',
    'Combined.plain',
    'Combined.CE',
    'Baseline',
  ]);
  expect(readColumn('unets/anova.csv', 'effect').slice(-3)).toEqual([
    'architecture',
    'contrast',
    'architecture x contrast',
  ]);
  const readCsiError = (variant: string) =>
    Number.parseFloat(
      readTable(getTempPath('unets/comparison.csv')).find((row) => row.variant === variant)!.csi_error_px!,
    );
  const pair = readTable(getTempPath('unets/pairwise.csv')).at(-1)!;
  expect(pair).toMatchObject({ score: 'csi_error_px', a: 'plain', b: 'CE', df: '3' });
  expect(Number.parseFloat(pair.difference!)).toBeCloseTo(
    (readCsiError('Standard.plain') +
      readCsiError('Combined.plain') -
      readCsiError('Standard.CE') -
      readCsiError('Combined.CE')) /
      2,
    2,
  );
});

test('a patch classifier trains on boundary tables, and its model segments a scan', async () => {
  for (const name of SCAN_NAMES) {
    cpSync(getTempPath(`a/images/${name}.png`), getTempPath(`lines/images/${name}.png`));
    const mask = await sharp(getTempPath(`a/masks/${name}.png`))
      .toColourspace('b-w')
      .raw()
      .toBuffer();
    const findFirstRow = (x: number, values: number[]) =>
      Math.max(
        0,
        Array.from({ length: 150 }, (_, y) => mask[y * 100 + x]!).findIndex((value) => values.includes(value)),
      );
    const rows = Array.from({ length: 100 }, (_, x) =>
      [x, findFirstRow(x, [1]), findFirstRow(x, [2, 3]), findFirstRow(x, [2, 3]) && findFirstRow(x, [4])].join(';'),
    );
    writeTestFile(getTempPath(`lines/boundaries/${name}.csv`), ['column;ilm;bm;csi', ...rows].join('\r\n'));
  }
  const values = {
    patchLeft: 5,
    patchRight: 5,
    left: 10,
    right: 60,
    maxStep: 3,
    epochs: 5,
    batchSize: 32,
    shares: 40,
    width: 8,
    learningRate: 0.003,
    architecture: 'CNN1',
    size: '32x32',
    contrast: 'plain',
    extra: '',
  };
  const { stderr } = await runPipelineOrThrow(
    'run',
    'kugelman-patch.experiment.json',
    '--engine',
    'onnx',
    '--input',
    getTempPath('lines'),
    '--test',
    getTempPath('a'),
    '--output',
    getTempPath('patches'),
    ...SIMULATED_MASK_ARGUMENTS,
    ...toSetArguments(values),
  );
  expect(stderr).toMatch(/Epoch 5, step \d+: validation accuracy/);
  expect(stderr).not.toContain('Epoch 6');
  // Unlike Number(), parseFloat() gives NaN for an empty cell.
  expect(Number.parseFloat(readColumn('patches/comparison.csv', 'ilm_error_px')[0]!)).toBeLessThan(2);

  await runPipelineOrThrow(
    'segment',
    getTempPath('c/images/simulated-0.png'),
    '--model',
    getTempPath('patches/cells/CNN1.32x32.plain/model'),
    '--output',
    getTempPath('drawn'),
  );
  expect(readColumn('drawn/scans/simulated-0.png/0.boundaries.csv', 'csi').filter(Boolean)).toHaveLength(100);
});

test('two label sets are compared', async () => {
  cpSync(getTempPath('a/masks'), getTempPath('second/masks'), { recursive: true });
  const runAgreement = async (output: string) => {
    await runPipelineOrThrow(
      'run',
      'agreement.graph.json',
      '--input',
      getTempPath('a'),
      '--output',
      getTempPath(output),
      ...SIMULATED_MASK_ARGUMENTS,
      ...toSetArguments({ second: getTempPath('second') }),
    );
    return Object.fromEntries(
      readTable(getTempPath(output, 'summary.csv')).map((row) => [row.score, Number.parseFloat(row.mean!)]),
    );
  };
  expect(await runAgreement('same')).toMatchObject({
    layer_dice: 1,
    vessel_dice: 1,
    layer_area_icc: 1,
    csi_error_px: 0,
  });
  for (const name of readdirSync(getTempPath('a/masks'))) {
    const paddedMask = await sharp(getTempPath('a/masks', name)).extend({ top: 2, background: 'black' }).toBuffer();
    await sharp(paddedMask)
      .extract({ left: 0, top: 0, width: 100, height: 150 })
      .toFile(getTempPath('second/masks', name));
  }
  const shiftedScores = await runAgreement('shifted');
  expect(shiftedScores).toMatchObject({ bm_signed_error_px: 2, layer_area_icc: expect.closeTo(1, 2) });
  expect(shiftedScores.layer_dice).toBeLessThan(0.95);
});

test.each([
  [{ architecture: 'ChoroidNet' }, [], 'Did you mean "ChoroidNET"?'],
  [{ stesp: 1 }, [], 'Did you mean "steps"?'],
  [{ steps: 0 }, [], 'choroidnet.graph.json, for ChoroidNET, has 1 problem'],
  [{}, ['--test', getTempPath('a')], 'both trained and tested on'],
])('an invalid experiment is rejected before any output is written: %j %j', async (values, extraArguments, message) => {
  expect(await runPipeline(...buildExperimentArguments('khaing', 'wrong', values, ...extraArguments))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(message),
  });
  expect(readdirSync(getTempPath())).not.toContain('wrong');
});
