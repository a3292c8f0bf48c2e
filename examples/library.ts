// Prints the mean choroidal thickness, in pixels, of each scan in a directory, without writing any file:
//   node examples/library.ts scans
import { Pipeline } from 'choroid-pipeline';

const pipeline = new Pipeline();
const files = pipeline.add('find-scans', { options: { paths: process.argv.slice(2) } });
const scans = pipeline.add('read', { from: pipeline.add('frames', { from: files }) });
const prepared = pipeline.add('preprocess', { from: scans, options: { model: 'bundled' } });
const predictions = pipeline.add('predict', { from: prepared, options: { model: 'bundled' } });
const segmentations = pipeline.add('boundaries', { from: predictions });

for await (const result of pipeline.results(segmentations, { signal: AbortSignal.timeout(600_000) })) {
  if ('failure' in result) {
    console.log(`${result.key}: ${result.failure.message}`);
    continue;
  }
  const { bm, csi } = result.value.boundaries;
  const thicknesses = csi.map((row, column) => row - bm[column]!).filter(Number.isFinite);
  const mean = thicknesses.reduce((total, thickness) => total + thickness, 0) / thicknesses.length;
  console.log(`${result.key}: ${thicknesses.length > 0 ? mean.toFixed(1) : 'no choroid'}`);
}
