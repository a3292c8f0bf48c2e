import type { HostArray, Program } from './program.ts';

export const ENGINE_NAMES = ['xla', 'webgpu', 'onnx', 'tfjs'] as const;
export type EngineName = (typeof ENGINE_NAMES)[number];

export interface EngineSettings {
  name: EngineName;
  /** The element type of convolutions on `xla`. The default is bf16. */
  precision?: 'bf16' | 'f32';
}

/** A program and its state on a device. Calls execute in order, and may be made without awaiting earlier ones. */
export interface LoadedProgram {
  run(feeds: HostArray[]): Promise<HostArray[]>;
  readState(): Promise<Float32Array[]>;
  unload(): Promise<void>;
}

export interface Engine {
  /** Human-readable description of the hardware and library in use. */
  readonly description: string;
  /** True if throughput improves with batches larger than a CPU's cache. */
  readonly prefersLargeBatches?: boolean;
  /** `threadCount` limits the CPU engine's intra-op threads. The default is one per core. */
  load(program: Program, state: Float32Array[], threadCount?: number): Promise<LoadedProgram>;
  close(): Promise<void>;
}

/** Disposal calls `unload()`. */
export interface DisposableProgram extends LoadedProgram, AsyncDisposable {}

/** What `openEngine` and `Device` return. Disposal calls `close()`. A backend implements only `Engine`. */
export interface DisposableEngine extends Engine, AsyncDisposable {
  load(program: Program, state: Float32Array[], threadCount?: number): Promise<DisposableProgram>;
}
