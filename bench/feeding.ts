// Throughput of the worker pool, without a network.
import { availableParallelism } from 'node:os';
import { Pipeline, type Result } from '../src/library/index.ts';
import { captureError, createRow, measurePeer } from './compare.ts';
import { MASK_LEGEND, ensureSimulatedDataset, computeSteadyStateMs } from './scans.ts';

async function measureMsPerItem(results: AsyncIterable<Result<unknown>>, count: number): Promise<number> {
  const timestamps = [];
  for await (const _ of results) if (timestamps.push(performance.now()) === count) break;
  return computeSteadyStateMs(timestamps);
}

/** Milliseconds per patch, for the patch stages of choroidnet.graph.json. */
function measurePatchMs(input: string, workers: number): Promise<number> {
  const pipeline = new Pipeline();
  const files = pipeline.add('find-labelled', { options: { paths: input, legend: MASK_LEGEND } });
  const dataset = pipeline.add('collect', { from: pipeline.add('inspect', { from: files }) });
  const read = pipeline.add('read', { from: pipeline.add('sample', { from: dataset, options: { repeats: 300 } }) });
  const crops = pipeline.add('patch', {
    from: pipeline.add('cache', { from: read }),
    options: { width: 224, height: 224, onChoroid: 0 },
  });
  const warped = pipeline.add('warp', {
    from: crops,
    options: { flip: 0.5, rotation: 10, shear: 0.1, zoom: 1.2, elastic: 6 },
  });
  const patches = pipeline.add('preprocess', { from: warped, options: { steps: [{ step: 'clahe' }] } });
  return measureMsPerItem(pipeline.results(patches, { workers }), 6000 * Math.min(workers, 6));
}

/** Milliseconds per item, for a pool stage that does no work. */
function measurePoolOverheadMs(): Promise<number> {
  const count = 60_000;
  const pipeline = new Pipeline();
  const inspected = pipeline.add('inspect', { from: pipeline.add('simulate', { options: { count } }) });
  return measureMsPerItem(pipeline.results(inspected), count);
}

export async function measureFeeding(directory: string) {
  const input = await ensureSimulatedDataset(directory, 768, 496);
  const openCvMs = await measurePeer({ job: 'measure_patches', directory: input, run_count: 2000 });
  const rows = [];
  for (const workerCount of availableParallelism() >= 16 ? [1, 14] : [1]) {
    const ms = await captureError(() => measurePatchMs(input, workerCount));
    rows.push(createRow(`a patch with warp and CLAHE, --workers ${workerCount}`, ms, 'OpenCV, one thread', openCvMs));
  }
  return [...rows, createRow('pool overhead per item', await captureError(measurePoolOverheadMs))];
}
