type AccuracyBenchmark = (args: string[], temporaryDirectory: string) => Promise<string>;

/** Each takes the command-line arguments after its name, and returns a report. */
export const ACCURACY_BENCHMARKS = new Map<string, AccuracyBenchmark>([
  ['repeatability', async (args, directory) => (await import('./repeatability.ts')).runRepeatability(args, directory)],
  ['calibration', async (args, directory) => (await import('./calibration.ts')).runCalibration(args, directory)],
]);
