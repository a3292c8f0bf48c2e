import { availableParallelism } from 'node:os';
import { RunError } from '../util/errors.ts';
import { makeEngineDisposable } from './disposable.ts';
import type { DisposableEngine, Engine, EngineSettings } from './engine.ts';
import type { Program } from './program.ts';

const PROBE_PROGRAM: Program = {
  state: [],
  feeds: [{ shape: [1], type: 'float32' }],
  nodes: [{ op: 'neg', inputs: [0], shape: [1], attributes: {} }],
  updates: [],
  results: [{ shape: [1], type: 'float32', value: 1 }],
};

async function openWebGpu(): Promise<Engine> {
  const { findAdapters } = await import('./hardware/adapters.ts');
  const [adapter] = findAdapters();
  // On Windows WebGPU runs on Direct3D, which may have an adapter where Vulkan has none.
  if (!adapter && process.platform !== 'win32') throw new RunError('No graphics adapter was found.');
  const { openOnnxEngine } = await import('./onnx/onnx-engine.ts');
  const engine = openOnnxEngine('webgpu', `${adapter?.name ?? 'GPU'} through WebGPU`);
  // The provider initialises on its first program. Run one now, so that a failure is reported when the engine opens.
  await using probe = await makeEngineDisposable(engine).load(PROBE_PROGRAM, []);
  await probe.run([Float32Array.of(1)]);
  return engine;
}

async function openBackend({ name, precision = 'bf16' }: EngineSettings): Promise<Engine> {
  switch (name) {
    case 'onnx':
      return (await import('./onnx/onnx-engine.ts')).openOnnxEngine('cpu', `CPU, ${availableParallelism()} threads`);
    case 'webgpu':
      return openWebGpu();
    case 'xla':
      return (await import('./xla/xla-engine.ts')).openXlaEngine(precision);
    case 'tfjs':
      return (await import('./tfjs/tfjs-engine.ts')).openTfjsEngine();
  }
}

/** Starts an engine on the calling thread, which its runs may block. Imports only that engine's libraries. */
export const openEngine = async (settings: EngineSettings): Promise<DisposableEngine> =>
  makeEngineDisposable(await openBackend(settings));
