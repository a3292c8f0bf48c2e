import { afterAll, beforeAll, describe, expect, vi } from 'vitest';
import { Device } from '../../src/tensor/device.ts';
import type { EngineSettings } from '../../src/tensor/engine.ts';
import { hasEngineTools, getToolPath } from './engine-tools.ts';
import { createTempDirectory } from './files.ts';

interface EngineCase {
  title: string;
  settings: EngineSettings;
  environment?: Record<string, string>;
  description: RegExp;
  needsTools?: boolean;
  /** The maximum error, relative to the L2 norm of the expected values. */
  tolerance?: number;
}

/** Selects the PJRT plugin: the one in PIPELINE_XLA_PLUGIN, or else the test double. */
export const xlaEnvironment = {
  PIPELINE_XLA_PLUGIN: process.env.PIPELINE_XLA_PLUGIN ?? getToolPath('stand-in-plugin.so'),
};
const xla = { environment: xlaEnvironment, needsTools: !process.env.PIPELINE_XLA_PLUGIN };

const ENGINES: EngineCase[] = [
  { title: 'onnx', settings: { name: 'onnx' }, description: /^CPU/ },
  { title: 'tfjs, plain', settings: { name: 'tfjs' }, description: /plain JavaScript/ },
  { title: 'webgpu', settings: { name: 'webgpu' }, description: /through WebGPU/, needsTools: true },
  { title: 'xla, f32', settings: { name: 'xla', precision: 'f32' }, description: /XLA in f32/, ...xla },
  { title: 'xla, bf16', settings: { name: 'xla' }, description: /XLA in bf16/, tolerance: 0.02, ...xla },
  // Last, because TensorFlow's copy of LLVM crashes a software Vulkan driver that is loaded after it.
  {
    title: 'tfjs, native',
    settings: { name: 'tfjs' },
    environment: { NODE_PATH: getToolPath('tfjs', 'node_modules') },
    description: /PU, @tensorflow\/tfjs-node-gpu$/,
    needsTools: true,
  },
];

type DeclareTests = (getDevice: () => Device, tolerance: number, settings: EngineSettings) => void;

/** Declares the same tests once for each engine. */
export function describeEachEngine(declareTests: DeclareTests, engines = ENGINES): void {
  const getCachePath = createTempDirectory();
  for (const { title, settings, environment, description, needsTools, tolerance = 2e-5 } of engines) {
    describe.skipIf(needsTools && !hasEngineTools)(title, () => {
      let device: Device;
      beforeAll(async () => {
        for (const [name, value] of Object.entries({ PIPELINE_CACHE: getCachePath(), ...environment }))
          vi.stubEnv(name, value);
        device = await Device.open(settings);
        expect(device.description).toMatch(description);
      });
      afterAll(async () => {
        vi.unstubAllEnvs();
        await device?.close();
      });
      declareTests(() => device, tolerance, settings);
    });
  }
}

/** For a test whose expected values come from the `onnx` engine, which would otherwise be compared with itself. */
export const describeEachFloat32EngineExceptOnnx = (declareTests: DeclareTests): void =>
  describeEachEngine(
    declareTests,
    ENGINES.filter(({ tolerance, settings }) => !tolerance && settings.name !== 'onnx'),
  );

/** The L2 norm of `actual - expected`, divided by that of `expected`. */
export function computeRelativeError(actual: ArrayLike<number>, expected: ArrayLike<number>): number {
  expect(actual.length).toBe(expected.length);
  const computeNorm = (getValue: (index: number) => number) =>
    Math.sqrt(Array.from(expected, (_, i) => getValue(i) ** 2).reduce((a, b) => a + b));
  return (
    computeNorm((i) => actual[i]! - expected[i]!) /
    Math.max(
      computeNorm((i) => expected[i]!),
      1e-6,
    )
  );
}
