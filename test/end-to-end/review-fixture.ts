import { cpSync, existsSync, mkdirSync } from 'node:fs';
import sharp from 'sharp';
import { expect, onTestFinished } from 'vitest';
import type { Correction, Edit, Stroke } from '../../src/choroid/correction.ts';
import type { OpenFrameResponse } from '../../src/review/messages.ts';
import { launchBrowser, openPage, startReview } from '../support/browser.ts';
import { runPipeline, runPipelineOrThrow, toSetArguments } from '../support/command.ts';
import { writeTestFile, readTable, createTempDirectory } from '../support/files.ts';
import { encodeVol } from '../support/heidelberg.ts';

export const getTempPath = createTempDirectory();
const WIDTH = 512;
const HEIGHT = 496;
export const AXIAL_UM = 3.87;
export const SEGMENT_ARGUMENTS = [
  '--engine',
  'onnx',
  '--scale',
  `17.19,${AXIAL_UM}`,
  ...toSetArguments({ time: true }),
];
export const SPECIAL_CHARACTER_NAME = `b #1 100% &amp; 'é' ${process.platform === 'win32' ? '' : '<img src=x onerror=alert(1)><!--<script>'}.png`;

export const runSegment = (name: string, ...extraArguments: string[]) =>
  runPipeline(
    'segment',
    getTempPath(name, 'in'),
    '--output',
    getTempPath(name, 'out'),
    ...SEGMENT_ARGUMENTS,
    ...extraArguments,
  );
export const readResultRow = (name: string, source: string, frame = 0, table = 'measurements') =>
  readTable(getTempPath(name, 'out', `${table}.csv`)).filter((row) => row.source === source)[frame]!;
export const createHorizontalStroke = (from: number, to: number, row: number): Stroke =>
  [from, to].map((x) => [x, row]);
const createLineEdit = (boundary: 'bm' | 'csi', row: number): Edit => ({
  kind: 'line',
  boundary,
  points: createHorizontalStroke(0, WIDTH, row),
});
/** A choroid of 50 rows, whatever the model found. */
export const FLAT_CHOROID_EDITS: Edit[] = [
  createLineEdit('bm', 400),
  createLineEdit('csi', 450),
  { kind: 'fovea', column: 250, time: 1 },
];

/** Starts `pipeline review` on the copy of the study called `name`, which is created on first use. */
export async function startReviewOfCopy(name: string) {
  if (!existsSync(getTempPath(name))) cpSync(getTempPath('study'), getTempPath(name), { recursive: true });
  const { url, stop } = await startReview(getTempPath(name, 'out'));
  onTestFinished(async () => void (await stop()));
  const getFrameUrl = (source: string, frame = 0) =>
    `${url.replace('/?', '/scan?')}&${new URLSearchParams({ source, frame: `${frame}` })}`;
  async function saveCorrection(source: string, changes: Partial<Correction> | undefined, frame = 0) {
    const { revision, correction } = (await (await fetch(getFrameUrl(source, frame))).json()) as OpenFrameResponse;
    const body = JSON.stringify({ revision, correction: changes && { ...correction, ...changes } });
    const response = await fetch(getFrameUrl(source, frame), { method: 'PUT', body });
    expect(response.status, await response.text()).toBe(200);
  }
  return { url, stop, getFrameUrl, saveCorrection };
}

export async function openInBrowser(url: string) {
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  return { browser, ...(await openPage(browser, url)) };
}

/** Segments `study/in` into `study/out`: two scans, a blank image, an unreadable file and a volume of three frames. */
export async function createStudy(): Promise<void> {
  await runPipelineOrThrow(
    'run',
    'simulate.graph.json',
    '--output',
    getTempPath('simulated'),
    ...toSetArguments({ count: 2 }),
  );
  mkdirSync(getTempPath('study/in'), { recursive: true });
  cpSync(getTempPath('simulated/images/simulated-0.png'), getTempPath('study/in/a.png'));
  cpSync(getTempPath('simulated/images/simulated-1.png'), getTempPath('study/in', SPECIAL_CHARACTER_NAME));
  await sharp(new Uint8Array(WIDTH * HEIGHT), { raw: { width: WIDTH, height: HEIGHT, channels: 1 } }).toFile(
    getTempPath('study/in/dark.png'),
  );
  writeTestFile(getTempPath('study/in/broken.png'), 'not a picture');
  const image = {
    width: WIDTH,
    height: HEIGHT,
    pixels: await sharp(getTempPath('study/in/a.png')).extractChannel(0).raw().toBuffer(),
  };
  const frames = [7.4, 4.4, 1.4].map((y) => ({
    image,
    endpointsMm: [0, y, 8.8, y] as [number, number, number, number],
  }));
  writeTestFile(getTempPath('study/in/volume.vol'), encodeVol({ frames, scale: [17.19, AXIAL_UM], eye: 'OD' }));
  await runSegment('study');
}
