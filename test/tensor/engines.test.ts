import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import * as tf from '@tensorflow/tfjs-core';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { chooseDevice } from '../../src/tensor/choose-device.ts';
import { Device } from '../../src/tensor/device.ts';
import { findAdapters, type Adapter } from '../../src/tensor/hardware/adapters.ts';
import { getInstallCommand, listAutoEngines, type HardwareProbe } from '../../src/tensor/hardware/survey.ts';
import { findXlaPlugin } from '../../src/tensor/hardware/xla-plugin.ts';
import type { OpName } from '../../src/tensor/program.ts';
import { traceProgram } from '../../src/tensor/trace.ts';
import { toStableHlo } from '../../src/tensor/xla/to-stablehlo.ts';
import { hasEngineTools, getToolPath } from '../support/engine-tools.ts';
import { writeTestFile, createTempDirectory } from '../support/files.ts';

const getTempPath = createTempDirectory();
const feeds = [{ shape: [1, 4, 4, 1], type: 'float32' } as const];
const doublingProgram = traceProgram({ feeds }, ([x]) => ({ results: [tf.add(x!, x!)] }));

afterEach(() => vi.unstubAllEnvs());

describe('engine selection', () => {
  const createHardwareProbe = (gpu?: string, plugin?: string, ...adapters: Adapter[]): HardwareProbe => ({
    findNvidiaGpu: () => gpu,
    findXlaPlugin: () => plugin,
    findAdapters: () => adapters,
  });
  const [hardwareAdapter, softwareAdapter] = [
    { name: 'card', hardware: true },
    { name: 'llvmpipe', hardware: false },
  ];

  test('auto prefers xla, then a hardware adapter, then the CPU', () => {
    expect([...listAutoEngines(createHardwareProbe('gpu', 'plugin', hardwareAdapter))]).toEqual([
      'xla',
      'webgpu',
      'onnx',
    ]);
    expect([...listAutoEngines(createHardwareProbe('gpu', undefined, hardwareAdapter))]).toEqual(['webgpu', 'onnx']);
    expect([...listAutoEngines(createHardwareProbe(undefined, 'plugin', softwareAdapter))]).toEqual(['onnx']);
  });

  test('the plugin is recommended only where it would be used', () => {
    expect(getInstallCommand(createHardwareProbe('gpu'), 'linux')).toBe('pip install "jax[cuda13]"');
    expect(getInstallCommand(createHardwareProbe('gpu', 'plugin'), 'linux')).toBeUndefined();
    expect(getInstallCommand(createHardwareProbe(), 'linux')).toBeUndefined();
    expect(getInstallCommand(createHardwareProbe('gpu'), 'win32')).toBeUndefined();
  });

  test('the plugin is found in the Python environment that is on the PATH', () => {
    const plugin = writeTestFile(
      getTempPath('venv/lib/python3.12/site-packages/jax_plugins/xla_cuda13/xla_cuda_plugin.so'),
      '',
    );
    expect(findXlaPlugin({ VIRTUAL_ENV: getTempPath('venv') })).toBe(plugin);
    expect(findXlaPlugin({ CONDA_PREFIX: getTempPath('other'), PATH: getTempPath('venv/bin') })).toBe(plugin);
  });

  test.skipIf(!process.env.VK_DRIVER_FILES?.includes('lvp_icd'))(
    'a software Vulkan driver is not reported as hardware',
    () => {
      expect(findAdapters()).toEqual([{ name: expect.stringContaining('llvmpipe'), hardware: false }]);
    },
  );

  test('a requested engine that cannot start is an error', async () => {
    vi.stubEnv('PIPELINE_XLA_PLUGIN', getTempPath('none.so'));
    await expect(chooseDevice('xla', () => {})).rejects.toThrow(/xla engine cannot start.*none\.so/);
  });
});

describe('tracing', () => {
  test('the error for an untraceable operation names it', () => {
    expect(() => traceProgram({ feeds }, ([x]) => ({ results: [tf.erf(x!)] }))).toThrow(
      'operation Erf cannot be traced',
    );
    expect(() => traceProgram({ feeds }, ([x]) => ({ results: [tf.scalar(x!.dataSync()[0]!)] }))).toThrow(
      "read a tensor's values",
    );
  });

  test('common subexpressions and dead code are eliminated', () => {
    const program = traceProgram({ feeds }, ([x]) => ({
      results: [tf.add(tf.exp(x!), tf.mul(tf.exp(x!), 1)), tf.log(x!)].slice(0, 1),
    }));
    expect(program.nodes.map(({ op }) => op)).toEqual(['exp', 'add']);
  });

  test('the error for an op that an engine lacks names it', () => {
    const program = { ...doublingProgram, nodes: [{ ...doublingProgram.nodes[0]!, op: 'fourier' as OpName }] };
    expect(() => toStableHlo(program, 'f32')).toThrow('The xla engine has no op "fourier"');
  });
});

test.skipIf(!hasEngineTools)('xla reuses a compiled program from disk, and recompiles a corrupt one', async () => {
  vi.stubEnv('PIPELINE_XLA_PLUGIN', getToolPath('stand-in-plugin.so'));
  vi.stubEnv('PIPELINE_CACHE', getTempPath('cache'));
  async function runWithInputThree() {
    await using device = await Device.open({ name: 'xla' });
    const [result] = await (await device.load(doublingProgram, [])).run([new Float32Array(16).fill(3)]);
    return result![0];
  }
  expect(await runWithInputThree()).toBe(6);
  const file = getTempPath('cache/xla', readdirSync(getTempPath('cache/xla'))[0]!);
  // The stand-in's executables are text, so changing one shows whether it is used.
  writeFileSync(file, readFileSync(file, 'utf8').replace('stablehlo.add', 'stablehlo.multiply'));
  expect(await runWithInputThree()).toBe(9);
  writeFileSync(file, 'cut');
  expect(await runWithInputThree()).toBe(6);
});
