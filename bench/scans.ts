import { existsSync, linkSync, mkdirSync, readdirSync } from 'node:fs';
import path from 'node:path';
import { Pipeline, type RunOptions } from '../src/library/index.ts';

export const MASK_LEGEND = { retina: '1', choroid: '2', vessel: '3', sclera: '4' };

/** Writes a labelled dataset of simulated scans unless one of this size exists, and returns its path. */
export async function ensureSimulatedDataset(
  directory: string,
  width: number,
  height: number,
  count = 40,
): Promise<string> {
  const output = path.join(directory, `simulated-${width}x${height}-${count}`);
  if (!existsSync(output))
    await (await Pipeline.load('simulate.graph.json', { count, width, height })).run({ output, seed: 9 });
  return output;
}

/** Hard-links each file of directory `from` into `to`, `copyCount` times. Returns `to`. */
export function linkCopies(from: string, to: string, copyCount: number): string {
  mkdirSync(to, { recursive: true });
  for (const name of readdirSync(from)) {
    for (let copy = 0; copy < copyCount; copy++) linkSync(path.join(from, name), path.join(to, `${copy}-${name}`));
  }
  return to;
}

/** Milliseconds per item over the last three quarters of `timestamps`, which are completion times. */
export function computeSteadyStateMs(timestamps: number[]): number {
  const firstIndex = timestamps.length >> 2;
  return (timestamps.at(-1)! - timestamps[firstIndex]!) / (timestamps.length - 1 - firstIndex);
}

export async function measureSegmentationMs(input: string, options: RunOptions): Promise<number> {
  const timestamps: number[] = [];
  const pipeline = await Pipeline.load('segment.graph.json', { input: [input], scale: '11.46,2.5' });
  await pipeline.run({
    ...options,
    report: ({ kind }) => void (kind === 'progress' && timestamps.push(performance.now())),
  });
  return computeSteadyStateMs(timestamps);
}
