import { readdirSync, readFileSync, statSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import path from 'node:path';
import sharp from 'sharp';
import { computeDigest } from '../../src/util/digest.ts';
import { toSetArguments, SIMULATED_MASK_ARGUMENTS, TINY_TRAINING, trainOnCpu } from './command.ts';
import { generatePlane } from './planes.ts';

const GREY_BY_LABEL = [10, 200, 120, 60, 40];

/** Writes `count` distinct 100 x 150 scans of noise-free sloping layers, and their masks. Any model can learn them. */
export async function writePlainScans(directory: string, count: number): Promise<void> {
  for (let index = 0; index < count; index++) {
    const mask = generatePlane(100, 150, (x, y) => {
      const depth = y - 50 - 3 * index - x / 10;
      return depth < -35 ? 0 : depth < 0 ? 1 : depth < 25 + index ? 2 : 4;
    }).pixels;
    for (const [subdirectory, pixels] of Object.entries({
      masks: mask,
      images: mask.map((label) => GREY_BY_LABEL[label]!),
    })) {
      await mkdir(path.join(directory, subdirectory), { recursive: true });
      await sharp(pixels, { raw: { width: 100, height: 150, channels: 1 } })
        .png({ compressionLevel: 0 })
        .toFile(path.join(directory, subdirectory, `plain-${index}.png`));
    }
  }
}

/** Trains `<directory>/model` on the labelled scans in the directory, for about a second. */
export async function writeTinyModel(directory: string): Promise<void> {
  const values = toSetArguments({ ...TINY_TRAINING, steps: 120, rows: 150, learningRate: 0.01 });
  await trainOnCpu(directory, path.join(directory, 'model'), ...SIMULATED_MASK_ARGUMENTS, ...values);
}

/** The graph search returns a boundary in every column, so no result of a tiny model is withheld. */
export const GRAPH_SEARCH_ARGUMENTS = toSetArguments({ search: 'graph-search' });

/** The arguments of `segment` or `watch`. */
export const buildInferenceArguments = (command: string, input: string, output: string, model: string): string[] => [
  command,
  input,
  '--output',
  output,
  '--model',
  model,
  ...'--engine onnx --scale 40,8'.split(' '),
];

/** Digests of an output directory's files, except review's lock. The ledger contains timestamps, so its digest is ''. */
export function computeFileDigests(directory: string): Record<string, string> {
  const names = readdirSync(directory, { recursive: true, encoding: 'utf8' });
  const files = names.filter((name) => name !== '.lock-brief' && statSync(path.join(directory, name)).isFile());
  return Object.fromEntries(
    files.map((name) => [name, name === 'ledger.jsonl' ? '' : computeDigest(readFileSync(path.join(directory, name)))]),
  );
}
