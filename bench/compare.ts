import { execFileSync } from 'node:child_process';
import { median } from '../src/statistics/descriptive.ts';
import { getErrorMessage } from '../src/util/errors.ts';
import { getInstalledPath } from '../src/util/installation.ts';

/** `job` names a function of peers/peer.py, and the other members are its arguments. */
export type PeerJob = { job: string } & Record<string, unknown>;

/** Milliseconds, or the error that prevented the measurement. */
export type Timing = number | Error;

const MAX_ERROR_CELL_LENGTH = 80;

export async function measureMs(work: () => unknown): Promise<number> {
  const startTime = performance.now();
  await work();
  return performance.now() - startTime;
}

export async function measureMedianMs(work: () => unknown, runCount: number, warmUpCount = 2): Promise<number> {
  const durations = [];
  for (let run = 0; run < warmUpCount + runCount; run++) durations.push(await measureMs(work));
  return median(durations.slice(warmUpCount));
}

/** Returns what `measure` throws, so that the remaining rows still run. The error is printed, and the exit code is 1. */
export async function captureError<T>(measure: () => T | Promise<T>): Promise<T | Error> {
  try {
    return await measure();
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
    return error instanceof Error ? error : new Error(getErrorMessage(error));
  }
}

/** Runs `job` in a new process of `python`, whose standard error goes to this process's. Returns milliseconds. */
export function runPeer(python: string, job: PeerJob): number {
  const script = getInstalledPath('bench', 'peers', 'peer.py');
  return JSON.parse(execFileSync(python, [script, JSON.stringify(job)], { encoding: 'utf8' }));
}

/** Undefined unless PEER_PYTHON names a Python interpreter, which needs PyTorch and OpenCV. */
export async function measurePeer(job: PeerJob): Promise<Timing | undefined> {
  const python = process.env.PEER_PYTHON;
  return python ? captureError(() => runPeer(python, job)) : undefined;
}

function formatTiming(timing: Timing): number | string {
  if (typeof timing === 'number') return Number(timing.toPrecision(3));
  const lastLine = timing.message.trim().split('\n').at(-1)!;
  return `failed: ${lastLine.slice(0, MAX_ERROR_CELL_LENGTH)}`;
}

/** A row of the results table. The peer's columns are omitted when `peerMs` is undefined. */
export function createRow(work: string, ms: Timing, peerName?: string, peerMs?: Timing) {
  return {
    work,
    ms: formatTiming(ms),
    ...(peerMs !== undefined && { peer: peerName, 'peer ms': formatTiming(peerMs) }),
    ...(typeof ms === 'number' && typeof peerMs === 'number' && { speedup: Number((peerMs / ms).toFixed(2)) }),
  };
}
