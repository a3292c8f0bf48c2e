import { cpSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import sharp from 'sharp';
import { beforeAll, expect, test } from 'vitest';
import type { Plane } from '../../src/imaging/plane.ts';
import { getInstalledPath } from '../../src/util/installation.ts';
import { Random } from '../../src/util/random.ts';
import {
  evaluateOnCpu,
  runPipeline,
  toSetArguments,
  SIMULATED_MASK_ARGUMENTS,
  TINY_TRAINING,
  trainOnCpu,
} from '../support/command.ts';
import { writeTestFile, readTable, createTempDirectory } from '../support/files.ts';
import { encodeVol, encodeXml, type HeidelbergExport } from '../support/heidelberg.ts';
import { generatePlane } from '../support/planes.ts';

const resolvePath = createTempDirectory();
const [WIDTH, HEIGHT] = [160, 128];
const SCALE: [number, number] = [40, 8];
const GREYS = [10, 200, 120, 120, 60];
const toSharp = ({ width, height, pixels }: Plane) => sharp(pixels, { raw: { width, height, channels: 1 } });

/** Flat layers with a foveal pit, `distanceUm` from the fovea, and a choroid of `rows` rows. */
const getIlmRow = (x: number, distanceUm: number, bm: number) =>
  Math.round(bm - 40 + 14 * Math.exp(-(((x - 80) * 40) ** 2 + distanceUm ** 2) / 450 ** 2));
const createMask = (rows: number, distanceUm = 0, bm = 60) =>
  generatePlane(WIDTH, HEIGHT, (x, y) => (y < getIlmRow(x, distanceUm, bm) ? 0 : y < bm ? 1 : y < bm + rows ? 2 : 4));
const createImage = (mask: Plane) => ({ ...mask, pixels: mask.pixels.map((value) => GREYS[value]!) });

/** 32 rows, or 256 um, through the fovea, and a row more for each frame upwards. */
const VOLUME: HeidelbergExport = {
  eye: 'OD',
  scale: SCALE,
  frames: Array.from({ length: 17 }, (_, index) => ({
    image: createImage(createMask(24 + index, 400 * (index - 8))),
    endpointsMm: [1, 7.4 - 0.4 * index, 7.4, 7.4 - 0.4 * index],
    lines: [Array.from({ length: WIDTH }, (__, x) => getIlmRow(x, 400 * (index - 8), 60)), Array(WIDTH).fill(60)],
  })),
};
const runSegment = (output: string, ...args: string[]) =>
  runPipeline('segment', ...args, '--engine', 'onnx', '--model', resolvePath('model'), '--output', resolvePath(output));
/** The tolerance allows for the tiny network. The arithmetic is tested to 1% in choroid/measure.test.ts. */
const expectNear = (expected: number) =>
  expect.toSatisfy((text: string) => Math.abs(Number(text) / expected - 1) < 0.08, `about ${expected}`);
const readAllContents = (directory: string) =>
  readdirSync(directory, { recursive: true, encoding: 'utf8' })
    .map((name) => (statSync(`${directory}/${name}`).isFile() ? readFileSync(`${directory}/${name}`, 'latin1') : name))
    .join();

beforeAll(async () => {
  const random = new Random();
  for (let index = 0; index < 12; index++) {
    const mask = createMask(20 + random.below(25), 100 * index, 50 + random.below(20));
    const image = createImage(mask);
    const combined = generatePlane(
      2 * WIDTH,
      HEIGHT,
      (x, y) => (x < WIDTH ? image : mask).pixels[y * WIDTH + (x % WIDTH)]!,
    );
    writeTestFile(resolvePath(`side-by-side/${index}/1.png`), await toSharp(combined).png().toBuffer());
  }
  const values = {
    ...TINY_TRAINING,
    steps: 500,
    learningRate: 0.01,
    sideBySide: true,
    retina: 1,
    choroid: 2,
    sclera: 4,
  };
  await trainOnCpu(resolvePath('side-by-side'), resolvePath('model'), ...toSetArguments(values));
  writeTestFile(resolvePath('volume/a.vol'), encodeVol(VOLUME));
});

test('a volume gives the same grid and maps as .vol, as an XML export, and as a TIFF with a manifest', async () => {
  cpSync(resolvePath('volume'), resolvePath('study'), { recursive: true });
  writeTestFile(resolvePath('study/export/b.xml'), encodeXml(VOLUME));
  for (const [index, { image }] of VOLUME.frames.entries())
    await toSharp(image)
      .tiff({ compression: 'lzw' })
      .toFile(resolvePath(`study/export/${index}.tif`));
  const stack = Uint8Array.from(VOLUME.frames.flatMap(({ image }) => [...image.pixels]));
  await sharp(stack, { raw: { width: WIDTH, height: 17 * HEIGHT, pageHeight: HEIGHT, channels: 1 } })
    .tiff({ compression: 'lzw' })
    .toFile(resolvePath('study/c.TIF'));
  writeTestFile(resolvePath('study/d.e2e'), 'CMDb');
  writeTestFile(resolvePath('study/Thumbs.db'), '');
  const manifest = writeTestFile(
    resolvePath('study/manifest.csv'),
    'Visit list\r\nfile;eye;scale;spacing_um;first_frame;visit;cvi\r\nc.TIF;R;40 x 8,0;400;inferior;=2;x\r\nd.e2e;;;;;3;\r\n',
  );

  const { status, stderr } = await runSegment(
    'results',
    resolvePath('study'),
    '--manifest',
    manifest,
    '--scale',
    '20,5',
  );
  expect([status, stderr]).toEqual([3, expect.stringContaining('3 done, 1 failed, 18 skipped.')]);
  const [vol, tiff, e2e, xml] = readTable(resolvePath('results/acquisitions.csv'));
  const grid = {
    frames: '17',
    pattern: 'volume',
    eye: 'OD',
    fovea_frame: '8',
    fovea_column: expectNear(80),
    subfoveal_thickness_um: expectNear(256),
    area_mm2: expectNear(0.768),
  };
  // The centroid of an outer quadrant is 2.1 mm from the fovea.
  const fields = {
    etdrs_outer_superior_um: expectNear(298),
    etdrs_outer_inferior_um: expectNear(214),
    etdrs_outer_nasal_um: expectNear(256),
    etdrs_all_mm3: expectNear(7.24),
  };
  expect(vol).toMatchObject({
    ...grid,
    ...fields,
    scale_source: 'header',
    acquired_at: '',
    model: expect.stringMatching(/^compact-unet \w{12}$/),
    visit: '',
  });
  expect(xml).toEqual({ ...vol, source: 'export/b.xml' });
  expect(tiff).toMatchObject({
    ...grid,
    ...fields,
    scale_source: 'manifest',
    visit: "'=2",
    manifest_cvi: 'x',
    cvi: '',
  });
  expect(e2e).toMatchObject({ status: 'failed', visit: '3', reason: expect.stringContaining('as .vol or as XML') });
  expect([
    readTable(resolvePath('results/measurements.csv')).length,
    readTable(resolvePath('results/skipped.csv')).length,
  ]).toEqual([3 * 17 + 1, 18]);

  expect(readdirSync(resolvePath('results/maps/a.vol'))).toEqual(['0.map.json', '0.thickness.npy', '0.thickness.png']);
  const array = readFileSync(resolvePath('results/maps/a.vol/0.thickness.npy'));
  const columns = Number(/'shape': \(\d+, (\d+)\)/.exec(array.toString('latin1', 0, 128))![1]);
  const { fovea } = JSON.parse(readFileSync(resolvePath('results/maps/a.vol/0.map.json'), 'utf8'));
  expect(array.readFloatLE(128 + 4 * ((fovea.y - 100) * columns + fovea.x))).toEqual(expectNear(296));
  expect(readAllContents(resolvePath('results')) + stderr).not.toContain('CANARY');
});

test('a scan beside its fundus picture is refused until it is cropped, and then keeps its coordinates', async () => {
  const scan = createImage(createMask(32));
  const combined = generatePlane(128 + WIDTH, 10 + HEIGHT, (x, y) =>
    x < 128 ? 130 : y < 10 ? 0 : scan.pixels[(y - 10) * WIDTH + x - 128]!,
  );
  const file = writeTestFile(resolvePath('both.png'), await toSharp(combined).png().toBuffer());
  expect(await runSegment('uncropped', file, '--scale', '40,8')).toMatchObject({
    status: 3,
    stderr: expect.stringContaining('--set crop=128,0,160,138'),
  });
  await runSegment('cropped', file, '--scale', '40,8', ...toSetArguments({ crop: '128,10,160,128', width: 1500 }));
  expect(readTable(resolvePath('cropped/measurements.csv'))).toMatchObject([
    {
      fovea_column: expectNear(208),
      mean_thickness_um: expectNear(256),
      area_mm2: expectNear(0.384),
      width_um: '1500',
    },
  ]);
  const lines = readTable(resolvePath('cropped/scans/both.png/0.boundaries.csv'));
  expect([lines[127]!.bm, lines[200]!.bm]).toEqual(['', expectNear(70)]);

  const manifest = writeTestFile(resolvePath('circle.csv'), 'file,pattern,eye\nboth.png,circle,OS');
  await runSegment('circle', file, '--scale', '40,8', '--manifest', manifest, '--set', 'crop=128,10,160,128');
  expect(readTable(resolvePath('circle/acquisitions.csv'))).toMatchObject([
    { status: 'ok', scan_coverage: expectNear(1), peripapillary_superotemporal_um: expectNear(256) },
  ]);
});

test('a graph may set the thickness method on either stage, but not two different ones', async () => {
  const runWithThickness = (name: string, writeOptions: object, measureOptions: object) => {
    const stages = [
      { id: 'files', type: 'find-scans', options: { paths: [resolvePath('volume')] } },
      { id: 'frames', type: 'frames', from: 'files' },
      { id: 'read', type: 'read', from: 'frames' },
      { id: 'lines', type: 'baseline', from: 'read' },
      { id: 'write', type: 'write-scan', from: { scan: 'read', segmentation: 'lines' }, options: writeOptions },
      { id: 'gather', type: 'gather', from: 'write' },
      { id: 'measure', type: 'measure', from: 'gather', options: measureOptions },
      { id: 'tables', type: 'write-tables', from: 'measure' },
    ];
    const graph = writeTestFile(resolvePath(`${name}.graph.json`), JSON.stringify({ format: 1, stages }));
    return runPipeline('run', graph, '--output', resolvePath(name));
  };
  const perpendicular = { thickness: 'perpendicular' };
  await runWithThickness('on-measure', {}, perpendicular);
  await runWithThickness('on-write', perpendicular, {});
  const rows = readTable(resolvePath('on-measure/measurements.csv'));
  expect(rows[8]).toMatchObject({ thickness_method: 'perpendicular' });
  expect(readTable(resolvePath('on-write/measurements.csv'))).toEqual(rows);
  expect(await runWithThickness('on-both', perpendicular, { thickness: 'vertical' })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('"perpendicular" on one stage and "vertical" on another'),
  });
});

test('the time of acquisition is there on request', async () => {
  await runSegment('timed', resolvePath('volume'), '--set', 'time=true');
  expect(readTable(resolvePath('timed/acquisitions.csv'))).toMatchObject([{ acquired_at: '2024-03-05T09:30:15' }]);
});

test("a device's stored lines are labels of the ILM and BM, and no test of the choroid", async () => {
  await evaluateOnCpu(resolvePath('volume'), resolvePath('scores'), '--model', resolvePath('model'));
  const means = Object.fromEntries(
    readTable(resolvePath('scores/summary.csv')).map((row) => [row.score, Number(row.mean)]),
  );
  expect(Math.max(means.ilm_error_px!, means.bm_error_px!)).toBeLessThan(0.5);
  expect([means.choroid_dice, means.csi_error_px, means.layer_dice]).toEqual([undefined, undefined, undefined]);
  const trainingResult = await runPipeline(
    'run',
    'train.graph.json',
    '--input',
    resolvePath('volume'),
    '--input',
    resolvePath('study/export'),
    '--output',
    resolvePath('none'),
    ...SIMULATED_MASK_ARGUMENTS,
    '--set',
    'subject=.+',
    '--set',
    'network=compact-unet',
  );
  expect(trainingResult.stderr).toContain('needs labels of the choroid');
});

const REAL_DATA_DIRECTORY = getInstalledPath('..', 'shared', 'data');

test.skipIf(!existsSync(REAL_DATA_DIRECTORY))(
  'real files of every kind are read, and no identity from a header reaches the output',
  { tags: ['real-scans'], timeout: 300_000 },
  async () => {
    // open/ has 1,500 more JPEG files, of kinds that macula/ has too.
    const [first, ...others] = readdirSync(REAL_DATA_DIRECTORY)
      .filter((name) => name !== 'open')
      .map((name) => `${REAL_DATA_DIRECTORY}/${name}`);
    const { stderr } = await runSegment('real', first!, ...others, '--set', 'time=true');
    const failures = readTable(resolvePath('real/measurements.csv')).filter(({ status }) => status === 'failed');
    expect(failures.filter(({ reason }) => reason!.startsWith('Cannot read'))).toEqual([]);
    expect(
      readTable(resolvePath('real/acquisitions.csv')).filter(({ scale_source }) => scale_source === 'header'),
    ).toHaveLength(12);
    expect(readAllContents(resolvePath('real')) + stderr).not.toMatch(/CANARY-PATIENT|Study-01|\bJohn\b/);
  },
);
