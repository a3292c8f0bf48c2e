import { statSync } from 'node:fs';
import path from 'node:path';
import { createFileSearch } from '../../src/datasets/input-paths.ts';
import { findFiles } from '../../src/formats/find-files.ts';
import { describeImplausibleScale, isPlausibleScale, type Scale } from '../../src/formats/scale.ts';
import { detectFileKind, NON_SYSTEM_FILE_NAMES } from '../../src/formats/scans/file-kind.ts';
import { openScanFile } from '../../src/formats/scans/open-scan-file.ts';
import { readFrame } from '../../src/formats/scans/read-frame.ts';
import { toGrey } from '../../src/imaging/grey.ts';
import type { Plane } from '../../src/imaging/plane.ts';
import { simulateScan } from '../../src/simulator/simulate.ts';
import { getErrorMessage } from '../../src/util/errors.ts';
import { Random } from '../../src/util/random.ts';

export interface InputScan {
  name: string;
  image: Plane;
  scale: Scale;
}

export function parseScale(text: string): Scale {
  const [x = NaN, y = NaN] = text.split(',').map(Number);
  if (!isPlausibleScale({ x, y })) throw new Error(`--scale ${text}: ${describeImplausibleScale({ x, y })}.`);
  return { x, y };
}

/** Lists the scan files in `paths`, without the images that belong to an XML export. */
async function listScanFiles(paths: string[]): Promise<string[]> {
  const files = [];
  const exportImages = new Set<string>();
  for (const input of paths) {
    const candidates = statSync(input).isDirectory()
      ? (await findFiles(input, createFileSearch(NON_SYSTEM_FILE_NAMES))).map((file) => file.path)
      : [input];
    for (const file of candidates) {
      const { skipReason, parts } = await detectFileKind(file);
      if (!skipReason) files.push(file);
      for (const part of parts) exportImages.add(part);
    }
  }
  return files.filter((file) => !exportImages.has(file));
}

/** Reads the middle frame of each acquisition, which in a macular volume is near the fovea. */
async function* readMiddleFrames(file: string, defaultScale?: Scale): AsyncGenerator<InputScan> {
  for (const { frames, framePositions, scale = defaultScale } of await openScanFile(file)) {
    const middleIndex = framePositions.length >> 1;
    if (framePositions[middleIndex]?.course?.kind === 'circle') throw new Error('A circle scan has no fovea.');
    if (!scale) throw new Error('The file has no scale. Pass --scale X,Y in micrometres per pixel.');
    let index = 0;
    for await (const frame of frames) {
      if (index++ < middleIndex) continue;
      yield { name: path.basename(file), image: toGrey((await readFrame(frame)).picture), scale };
      break;
    }
  }
}

/** `defaultScale` applies to files with no scale in their header. Unusable files are skipped with a warning. */
export async function* readInputScans(paths: string[], defaultScale?: Scale): AsyncGenerator<InputScan> {
  for (const file of await listScanFiles(paths)) {
    try {
      yield* readMiddleFrames(file, defaultScale);
    } catch (error) {
      console.warn(`Skipped ${file}: ${getErrorMessage(error)}`);
    }
  }
}

/**
 * Simulates `varied` scan number `index`. The seed path starts with a string and those of the `simulate` stage with a
 * number, so no training run sees this scan.
 */
export const simulateHeldOutScan = (index: number) =>
  simulateScan({ width: index % 2 === 0 ? 768 : 512, height: 496 }, new Random('held-out', index), 'varied');

/** Yields the first `count` held-out scans that show an eye. */
export async function* simulateInputScans(count: number): AsyncGenerator<InputScan> {
  for (let index = 0, yieldedCount = 0; yieldedCount < count; index++) {
    const { image, spacingUm } = await simulateHeldOutScan(index);
    if (!spacingUm) continue;
    yieldedCount++;
    yield { name: `simulated-${index}`, image, scale: spacingUm };
  }
}
