import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { getInstalledPath } from '../src/util/installation.ts';
import type { Job } from './measured-run.ts';
import { linkCopies, MASK_LEGEND } from './scans.ts';

const SMALL_SCAN_COUNT = 40;

/** Runs `job` in a new process, because a process's peak resident memory cannot be reset. */
function runMeasuredJob(job: Job): { megabytes: number; seconds: number } {
  return JSON.parse(
    execFileSync(process.execPath, [
      getInstalledPath('build', 'bench', 'measured-run.js'),
      JSON.stringify(job),
    ]).toString(),
  );
}

/** The peak resident memory of whole runs on 1024 x 992 scans. */
export function measureMemory(directory: string) {
  const resolvePath = (...parts: string[]) => path.join(directory, ...parts);
  runMeasuredJob({
    graph: 'simulate.graph.json',
    output: resolvePath('few'),
    values: { count: SMALL_SCAN_COUNT, width: 1024, height: 992 },
  });
  for (const part of ['images', 'masks']) linkCopies(resolvePath('few', part), resolvePath('many', part), 10);

  const createTrainingJob = (dataset: string): Job => ({
    graph: 'train.graph.json',
    output: resolvePath(`model-${dataset}`),
    values: { input: [resolvePath(dataset)], ...MASK_LEGEND, steps: 120, patchesPerScan: 4, cacheMegabytes: 12 },
  });
  const createInferenceJob =
    (pauseMs: number) =>
    (dataset: string): Job => ({
      graph: 'segment.graph.json',
      output: resolvePath(`results-${dataset}-${pauseMs}`),
      values: { input: [resolvePath(dataset, 'images')] },
      pauseMs,
    });
  const jobs = {
    'training, 12 MB cache': createTrainingJob,
    inference: createInferenceJob(0),
    'inference, sink pausing 100 ms': createInferenceJob(100),
  };
  return Object.entries(jobs).map(([work, job]) => {
    const [small, large] = [runMeasuredJob(job('few')), runMeasuredJob(job('many'))];
    const ratio = Number((large.megabytes / small.megabytes).toFixed(2));
    return {
      work,
      [`${SMALL_SCAN_COUNT} scans, MB`]: small.megabytes,
      [`${10 * SMALL_SCAN_COUNT} scans, MB`]: large.megabytes,
      ratio,
      seconds: large.seconds,
    };
  });
}
