// The bundled model on the CPU, from files to all outputs.
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { simulateScan } from '../src/simulator/simulate.ts';
import { Random } from '../src/util/random.ts';
import { runPipelineOrThrow } from '../test/support/command.ts';
import { encodeVol } from '../test/support/heidelberg.ts';
import { captureError, createRow, measureMedianMs, measurePeer, runPeer } from './compare.ts';
import { linkCopies, measureSegmentationMs, ensureSimulatedDataset } from './scans.ts';

const CHOROIDALYZER_JOB = { job: 'measure_inference', network: 'choroidalyzer', mode: 'eager', shape: [1, 768, 768] };

async function writeVolume(file: string): Promise<string> {
  const frames = [];
  for (let index = 0; index < 61; index++) {
    const { image } = await simulateScan({ width: 768, height: 496 }, new Random(index));
    frames.push({ image, endpointsMm: [0, 7.6 - 0.12 * index, 8.8, 7.6 - 0.12 * index] });
  }
  writeFileSync(file, encodeVol({ frames, scale: [11.46, 3.87], eye: 'OD' }));
  return file;
}

export async function measureFiles(directory: string) {
  const resolvePath = (name: string) => path.join(directory, name);
  const images = path.join(await ensureSimulatedDataset(directory, 768, 768), 'images');
  const options = ['--output', resolvePath('command'), ...'--overwrite --scale 11.46,2.5 --engine onnx'.split(' ')];
  const measureCommand = (input: string, runCount: number, warmUpCount: number) =>
    captureError(() => measureMedianMs(() => runPipelineOrThrow('segment', input, ...options), runCount, warmUpCount));

  const copies = linkCopies(images, resolvePath('square'), 4);
  const steadyMs = await captureError(() =>
    measureSegmentationMs(copies, { output: resolvePath('square-results'), engine: 'onnx' }),
  );
  const peerSteadyMs = await measurePeer({ ...CHOROIDALYZER_JOB, run_count: 11 });
  const coldMs = await measureCommand(path.join(images, 'simulated-0.png'), 5, 1);
  const python = process.env.PEER_PYTHON;
  const coldJob = { ...CHOROIDALYZER_JOB, run_count: 1, warm_up_count: 0 };
  const peerColdMs = python
    ? await captureError(() => measureMedianMs(() => runPeer(python, coldJob), 5, 1))
    : undefined;
  const volumeMs = await measureCommand(await writeVolume(resolvePath('volume.vol')), 3, 0);
  return [
    createRow('768 x 768 files to all outputs, per scan', steadyMs, "Choroidalyzer's network alone", peerSteadyMs),
    createRow('one 768 x 768 scan, cold start', coldMs, 'importing PyTorch and one pass', peerColdMs),
    createRow('a .vol of 61 x 768 x 496 to ETDRS values, cold start', volumeMs),
  ];
}
