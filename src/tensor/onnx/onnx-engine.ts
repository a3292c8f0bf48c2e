import { availableParallelism } from 'node:os';
import ort, { type InferenceSession, type Tensor } from 'onnxruntime-node';
import { createMutex } from '../../util/mutex.ts';
import { disableTelemetry } from '../c-runtime.ts';
import type { Engine, LoadedProgram } from '../engine.ts';
import type { HostArray, Program, Shape } from '../program.ts';
import { detectBlockSize } from './blocked/detect-block-size.ts';
import { benefitsFromBlockedLayout } from './blocked/inference.ts';
import { getDeclaredShape, formatValueName, buildStateCopyModel, toOnnx, type Provider } from './to-onnx.ts';

const LOG_SEVERITY_FATAL = 4;

const createSession = (model: Uint8Array, provider: Provider, options: InferenceSession.SessionOptions = {}) =>
  ort.InferenceSession.create(model, {
    executionProviders: [provider],
    logSeverityLevel: LOG_SEVERITY_FATAL,
    ...options,
  });

const createCpuOptions = (threadCount?: number): InferenceSession.SessionOptions => ({
  // The thread count determines the summation order, so it must not depend on --workers.
  intraOpNumThreads: threadCount ?? availableParallelism(),
  // Memory-pattern planning uses twice the memory of reusing freed buffers, and is no faster.
  enableMemPattern: false,
  extra: {
    session: {
      set_denormal_as_zero: '1',
      force_spinning_stop: '1',
      intra_op: { allow_spinning: threadCount ? '0' : '1' },
    },
  },
});

const keyByName = <T>(role: Parameters<typeof formatValueName>[0], values: T[]) =>
  Object.fromEntries(values.map((value, index) => [formatValueName(role, index), value]));

const isOnGpu = ({ location }: Tensor) => location === 'gpu-buffer';

/** The binding's GPU download terminates the process, so an identity model copies the tensors to the host. */
async function downloadState(state: Tensor[], shapes: Shape[]): Promise<Tensor[]> {
  const session = await createSession(buildStateCopyModel(shapes), 'webgpu');
  const copies = await session.run(keyByName('state', state)).finally(() => session.release());
  return state.map((_, index) => copies[formatValueName('update', index)]!);
}

async function evaluateScalarModel(model: Uint8Array): Promise<unknown> {
  const session = await createSession(model, 'cpu', createCpuOptions(1));
  return Object.values(await session.run({}).finally(() => session.release()))[0]!.data[0];
}

let cpuBlockSize: ReturnType<typeof detectBlockSize> | undefined;

async function loadProgram(
  provider: Provider,
  program: Program,
  initialState: Float32Array[],
  threadCount?: number,
): Promise<LoadedProgram> {
  const updatesState = program.updates.length > 0;
  const updateLocations = program.updates.map(() => 'gpu-buffer' as const);
  const usesBlockedLayout = provider === 'cpu' && (updatesState || benefitsFromBlockedLayout(program));
  const blockSize = usesBlockedLayout ? await (cpuBlockSize ??= detectBlockSize(evaluateScalarModel)) : undefined;
  const session = await createSession(toOnnx(program, initialState, provider, blockSize), provider, {
    ...createCpuOptions(threadCount),
    ...(provider === 'webgpu' && updatesState && { preferredOutputLocation: keyByName('update', updateLocations) }),
  });
  let state: Tensor[] = initialState.map((values, index) => new ort.Tensor(values, program.state[index]));
  const runExclusive = createMutex();

  function replaceState(next: Tensor[]): void {
    for (const tensor of state.filter(isOnGpu)) tensor.dispose();
    state = next;
  }

  async function run(feeds: HostArray[]): Promise<HostArray[]> {
    // The binding cannot read shared memory.
    const feedTensors = program.feeds.map(
      ({ type, shape }, i) => new ort.Tensor(type, feeds[i]!.slice(), getDeclaredShape(shape)),
    );
    const outputs = await session.run({
      ...(updatesState && keyByName('state', state)),
      ...keyByName('feed', feedTensors),
    });
    if (updatesState) replaceState(state.map((_, i) => outputs[formatValueName('update', i)]!));
    return program.results.map((_, i) => outputs[formatValueName('result', i)]!.data as HostArray);
  }

  async function readState(): Promise<Float32Array[]> {
    const hostTensors = state.some(isOnGpu) ? await downloadState(state, program.state) : state;
    return hostTensors.map(({ data }) => data as Float32Array);
  }

  return {
    run: (feeds) => runExclusive(() => run(feeds)),
    readState: () => runExclusive(readState),
    unload: () =>
      runExclusive(() => {
        replaceState([]);
        return session.release();
      }),
  };
}

export function openOnnxEngine(provider: Provider, hardware: string): Engine {
  disableTelemetry();
  return {
    description: `${hardware}, ONNX Runtime ${ort.env.versions.node}`,
    load: (...args) => loadProgram(provider, ...args),
    close: async () => {},
  };
}
