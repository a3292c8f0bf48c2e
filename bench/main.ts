// npm run bench [name...]. The default is `files networks feeding`.
// `repeatability` and `calibration` run alone and take options, which their files in accuracy/ list.
// After a build, `node bench/main.ts` also runs `feeding`, `review` and `watch`. The others need the bundle that
// `npm run bench` makes, because they load TensorFlow.js's gradients, which resolve only in a bundler.
import { mkdtempDisposableSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import path from 'node:path';
import { ACCURACY_BENCHMARKS } from './accuracy/index.ts';
import { captureError } from './compare.ts';

/** Each takes a temporary directory and returns table rows. Modules load on demand, so each needs only its own imports. */
const BENCHMARKS: Record<string, (directory: string) => Promise<object[]>> = {
  files: async (directory) => (await import('./files.ts')).measureFiles(directory),
  networks: async () => (await import('./networks.ts')).measureNetworks(),
  feeding: async (directory) => (await import('./feeding.ts')).measureFeeding(directory),
  memory: async (directory) => (await import('./memory.ts')).measureMemory(directory),
  review: async (directory) => (await import('./review.ts')).measureReview(directory),
  watch: async (directory) => (await import('./watch.ts')).measureWatching(directory),
  'gpu-batch-4': async (directory) => (await import('./gpu.ts')).measureGpuTraining(directory, 4, 400),
  'gpu-batch-32': async (directory) => (await import('./gpu.ts')).measureGpuTraining(directory, 32, 100),
  'gpu-inference': async (directory) => (await import('./gpu.ts')).measureGpuInference(directory),
};

async function runPerformanceBenchmarks(args: string[], directory: string): Promise<void> {
  const names = args.length > 0 ? args : ['files', 'networks', 'feeding'];
  const unknownName = names.find((name) => !Object.hasOwn(BENCHMARKS, name));
  if (unknownName) {
    throw new Error(
      `Unknown benchmark "${unknownName}". Expected one of: ${Object.keys(BENCHMARKS).join(', ')}; or, as the first argument, ${[...ACCURACY_BENCHMARKS.keys()].join(' or ')}.`,
    );
  }

  console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}`);
  for (const name of names) {
    const rows = await captureError(() => BENCHMARKS[name]!(directory));
    if (rows instanceof Error) console.error(`Benchmark "${name}" failed with the error above.`);
    else console.table(rows);
  }
}

const args = process.argv.slice(2);
using temporaryDirectory = mkdtempDisposableSync(path.join(tmpdir(), 'choroid-bench-'));
const runAccuracyBenchmark = ACCURACY_BENCHMARKS.get(args[0] ?? '');
if (runAccuracyBenchmark) console.log(await runAccuracyBenchmark(args.slice(1), temporaryDirectory.path));
else await runPerformanceBenchmarks(args, temporaryDirectory.path);
