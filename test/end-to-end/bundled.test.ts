import { cpSync, existsSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import sharp, { type Sharp } from 'sharp';
import { beforeAll, describe, expect, test } from 'vitest';
import { getInstalledPath } from '../../src/util/installation.ts';
import { Random } from '../../src/util/random.ts';
import {
  runPipeline,
  toSetArguments,
  SIMULATED_MASK_ARGUMENTS,
  runPipelineOrThrow,
  trainOnCpu,
} from '../support/command.ts';
import { writeTestFile, readTable, createTempDirectory } from '../support/files.ts';
import { generatePlane } from '../support/planes.ts';

const getTempPath = createTempDirectory();
const CPU_ARGUMENTS = ['--engine', 'onnx'];
const SCAN_COUNT = 12;
/** Micrometres for each pixel of a plain simulated scan of 768 x 496. */
const SCALE = [11.458, 3.871] as const;

async function segmentScans(name: string, input: string, lateral: number = SCALE[0]) {
  const { status } = await runPipeline(
    'segment',
    input,
    '--output',
    getTempPath(name),
    '--scale',
    `${lateral},${SCALE[1]}`,
    ...CPU_ARGUMENTS,
  );
  return { status, rows: readTable(getTempPath(name, 'measurements.csv')) };
}

async function evaluateScans(name: string, input: string, ...settings: string[]) {
  await runPipelineOrThrow(
    'run',
    'evaluate.graph.json',
    '--input',
    input,
    '--output',
    getTempPath(name),
    ...CPU_ARGUMENTS,
    ...settings,
  );
  return Object.fromEntries(readTable(getTempPath(name, 'summary.csv')).map((row) => [row.score, row]));
}

async function copyScans(directory: string, transformImage: (image: Sharp) => Sharp, count = 3): Promise<string> {
  for (const name of readdirSync(getTempPath('held-out/images')).toSorted().slice(0, count))
    writeTestFile(
      getTempPath(directory, name),
      await transformImage(sharp(getTempPath('held-out/images', name)))
        .png()
        .toBuffer(),
    );
  return getTempPath(directory);
}

beforeAll(() =>
  runPipelineOrThrow(
    'run',
    'simulate.graph.json',
    '--output',
    getTempPath('held-out'),
    '--seed',
    '7',
    ...toSetArguments({ count: SCAN_COUNT, width: 768 }),
  ),
);

test('the weights are under 10 MB', () => {
  expect(statSync(getInstalledPath('models', 'bundled', 'weights.safetensors')).size).toBeLessThan(10e6);
});

test('with no --model, new simulated scans get their layers, vessels and vascularity', async () => {
  const scores = await evaluateScans('scores', getTempPath('held-out'), ...SIMULATED_MASK_ARGUMENTS);
  expect(Number(scores.choroid_dice!.mean)).toBeGreaterThan(0.97);
  expect(Number(scores.lumen_dice!.mean)).toBeGreaterThan(0.88);
  expect(Number(scores.cvi_slope!.mean)).toBeGreaterThan(0.9);
});

test('fine-tuning on patches far smaller than a scan does not degrade the model', async () => {
  const smallPatchArguments = toSetArguments({ steps: 40, patchWidth: 64, patchHeight: 64, learningRate: 0.0001 });
  await trainOnCpu(getTempPath('held-out'), getTempPath('tuned'), ...SIMULATED_MASK_ARGUMENTS, ...smallPatchArguments);
  const scores = await evaluateScans(
    'tuned-scores',
    getTempPath('held-out'),
    ...SIMULATED_MASK_ARGUMENTS,
    '--model',
    getTempPath('tuned'),
  );
  expect(Number(scores.choroid_dice!.mean)).toBeGreaterThan(0.93);
});

test('a mirrored scan, and one of twice the width, measure the same', async () => {
  const { rows } = await segmentScans('straight', await copyScans('as-is', (image) => image));
  const mirrored = await segmentScans('mirrored', await copyScans('flopped', (image) => image.flop()));
  const wide = await segmentScans(
    'wide',
    await copyScans('stretched', (image) => image.resize(1536, 496, { fit: 'fill' })),
    SCALE[0] / 2,
  );
  expect(rows.map(({ status, fovea_source }) => `${status} ${fovea_source}`)).toEqual(Array(3).fill('ok network'));
  for (const [other, tolerance] of [
    [mirrored, 1e-3],
    [wide, 0.03],
  ] as const) {
    for (const name of [
      'subfoveal_thickness_um',
      'mean_thickness_um',
      'area_mm2',
      'cvi',
      'cvi_niblack',
      'subfoveal_retina_um',
    ]) {
      const changes = rows.map((row, index) => Math.abs(Number(other.rows[index]![name]) / Number(row[name]) - 1));
      expect(Math.max(...changes), name).toBeLessThan(tolerance);
    }
  }
});

test('a choroid that is cut off above its CSI gets no thickness', async () => {
  const name = readdirSync(getTempPath('held-out/images')).toSorted()[0]!;
  const mask = await sharp(getTempPath('held-out/masks', name)).toColourspace('b-w').raw().toBuffer();
  const choroidRows = Array.from({ length: 496 }, (_, y) => y).filter((y) => [2, 3].includes(mask[y * 768 + 384]!));
  const height = choroidRows[choroidRows.length >> 1]!;
  const truncated = await sharp(getTempPath('held-out/images', name))
    .extract({ left: 0, top: 0, width: 768, height })
    .png()
    .toBuffer();
  writeTestFile(getTempPath('cut/edge.png'), truncated);
  for (const background of ['black', 'white'])
    writeTestFile(
      getTempPath('cut', `${background}.png`),
      await sharp(truncated)
        .extend({ bottom: 496 - height, background })
        .png()
        .toBuffer(),
    );
  const { rows } = await segmentScans('cut-results', getTempPath('cut'));
  expect(rows.map((row) => [row.subfoveal_thickness_um, row.mean_thickness_um, row.cvi])).toEqual(
    Array(3).fill(['', '', '']),
  );
  for (const { reason } of rows) expect(reason).toContain('CSI');
});

test('pictures with no eye in them fail', async () => {
  const random = new Random('pictures');
  const generators = {
    black: () => 0,
    white: () => 255,
    noise: () => random.below(256),
    gradient: (_: number, y: number) => y / 2,
    stripes: (_: number, y: number) => (y % 60 < 30 ? 200 : 40),
    band: (_: number, y: number) => (y > 200 && y < 270 ? 150 : 20) + random.below(30),
  };
  for (const [name, getGrey] of Object.entries(generators)) {
    const { width, height, pixels } = generatePlane(768, 496, getGrey);
    writeTestFile(
      getTempPath('no-eye', `${name}.png`),
      await sharp(pixels, { raw: { width, height, channels: 1 } })
        .png()
        .toBuffer(),
    );
  }
  await sharp(getInstalledPath('docs', 'measurements.svg'))
    .flatten({ background: 'white' })
    .toFile(getTempPath('no-eye/drawing.png'));
  await copyScans('no-eye', (image) => image.flip(), 1);
  const { status, rows } = await segmentScans('no-eye-results', getTempPath('no-eye'));
  expect(status).toBe(3);
  expect(rows.map((row) => row.status)).toEqual(Array(8).fill('failed'));
});

const getRealDataPath = (...parts: string[]) => getInstalledPath('..', 'shared', 'data', ...parts);

describe.skipIf(!existsSync(getRealDataPath()))('on real scans', { tags: ['real-scans'] }, () => {
  test('the ILM and BM are those that the Spectralis stored, and the fovea is in the pit', async () => {
    cpSync(getRealDataPath('spectralis'), getTempPath('lines'), {
      recursive: true,
      filter: (file) => !file.includes('circle'),
    });
    const scores = await evaluateScans('line-scores', getTempPath('lines'));
    for (const line of ['ilm', 'bm']) {
      expect(Number(scores[`${line}_error_px`]!.mean)).toBeLessThan(1.5);
      expect(Number(scores[`${line}_coverage`]!.mean)).toBeGreaterThan(0.9);
    }
    for (const { source, fovea_column: fovea, scale_x_um: scale } of (
      await segmentScans('line-results', getTempPath('lines'))
    ).rows) {
      const middle = readTable(getTempPath('line-results/scans', source!, '0.profile.csv')).slice(284, 484);
      const [thinnest] = middle.toSorted((a, b) => Number(a.retina_px) - Number(b.retina_px));
      expect(Math.abs(Number(fovea) - Number(thinnest!.column)) * Number(scale), source).toBeLessThan(100);
    }
  });

  test('the choroid is that of the labels, and of the published thickness', async () => {
    for (const directory of ['images', 'masks']) mkdirSync(getTempPath('rfa', directory), { recursive: true });
    cpSync(getRealDataPath('macula', 'rfa.jpg'), getTempPath('rfa/images/rfa.jpg'));
    await sharp(getRealDataPath('macula-labels', 'rfa.png')).threshold().toFile(getTempPath('rfa/masks/rfa.png'));
    expect(Number((await evaluateScans('rfa-scores', getTempPath('rfa'))).choroid_dice!.mean)).toBeGreaterThan(0.95);

    const [edinburgh] = (await segmentScans('edinburgh', getRealDataPath('macula', 'edinburgh-1.png'), 11.49)).rows;
    expect(Math.abs(Number(edinburgh!.subfoveal_thickness_um) - 270)).toBeLessThan(20);

    await sharp(getRealDataPath('macula', 'edinburgh-1.png'))
      .resize(1536, 768, { fit: 'fill' })
      .toFile(getTempPath('edinburgh-wide.png'));
    const [wide] = (await segmentScans('edinburgh-wide', getTempPath('edinburgh-wide.png'), 11.49 / 2)).rows;
    expect(Math.abs(Number(wide!.cvi_niblack) / Number(edinburgh!.cvi_niblack) - 1)).toBeLessThan(0.01);

    const mgu = await evaluateScans(
      'mgu',
      getRealDataPath('mgu', 'validation'),
      ...toSetArguments({ choroid: 230, retina: '26-204', disc: 255 }),
    );
    expect(Number(mgu.choroid_dice!.mean)).toBeGreaterThan(0.75);
    expect(Number(mgu.choroid_dice!.median)).toBeGreaterThan(0.85);
  });
});
