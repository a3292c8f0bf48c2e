import { defineConfig } from 'vitest/config';
import { exposeEngineTools } from './test/support/engine-tools.ts';
import { REAL_SCANS_TAG, RealScanReporter } from './test/support/real-scan-reporter.ts';

exposeEngineTools();

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/build-fixtures.ts'],
    // Libraries colour their messages on a terminal and in CI. The tests see the same everywhere.
    // Some tests load ONNX Runtime themselves.
    env: { FORCE_COLOR: '1', ORT_DISABLE_TELEMETRY: '1' },
    reporters: ['default', new RealScanReporter()],
    tags: [{ name: REAL_SCANS_TAG, description: 'Needs the real scans in ../shared/data.' }],
    // The default leaves one core idle, which on two cores runs the files one by one.
    maxWorkers: '100%',
    testTimeout: 240_000,
    hookTimeout: 240_000,
    // The module that registers gradients resolves only in a bundler.
    server: { deps: { inline: [/tfjs-core\/dist\/(?!tf-core)/] } },
    onConsoleLog: (text) => !text.includes('running TensorFlow.js in Node.js'),
  },
});
