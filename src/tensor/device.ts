import { Worker } from 'node:worker_threads';
import { getErrorMessage, RunError } from '../util/errors.ts';
import { getInstalledPath } from '../util/installation.ts';
import type { DeviceMethods, DeviceReply, DeviceRequest } from './device-thread.ts';
import { makeEngineDisposable, makeProgramDisposable } from './disposable.ts';
import type { DisposableEngine, DisposableProgram, EngineName, EngineSettings } from './engine.ts';
import { loadReplicated, planReplicas } from './replicas.ts';
import type { Program } from './program.ts';

type Result<Method extends keyof DeviceMethods> = ReturnType<DeviceMethods[Method]>;

/** Runs an engine on a dedicated thread, so that a step never blocks the thread that schedules the graph. */
export class Device implements DisposableEngine {
  readonly name: EngineName;
  description = '';
  readonly #thread = new Worker(getInstalledPath('dist', 'device-thread.js'));
  readonly #pendingRequests = new Map<number, { reply: Promise<unknown>; settle(reply: DeviceReply): void }>();
  /** Additional devices with the same engine, opened on demand. Replica 0 is this device. */
  readonly #replicas: Promise<Device>[] = [];
  #isClosing = false;
  #requestCount = 0;
  #exitMessage: string | undefined;

  readonly prefersLargeBatches: boolean;

  private constructor(name: EngineName) {
    this.name = name;
    this.prefersLargeBatches = name === 'xla';
    this.#thread.on('message', (reply: DeviceReply) => this.#pendingRequests.get(reply.id)?.settle(reply));
    this.#thread.on('error', (error) => this.#handleThreadExit(getErrorMessage(error)));
    this.#thread.on('exit', (code) => this.#handleThreadExit(`exit code ${code}`));
  }

  static async open(settings: EngineSettings): Promise<Device> {
    const device = new Device(settings.name);
    try {
      device.description = await device.#callMethod('open', settings);
      return device;
    } catch (error) {
      await device.close();
      throw new RunError(`The ${settings.name} engine cannot start. ${getErrorMessage(error)}`);
    }
  }

  async load(program: Program, state: Float32Array[], threadCount?: number): Promise<DisposableProgram> {
    const id = await this.#callMethod('load', program, state, threadCount);
    return makeProgramDisposable({
      run: (feeds) => this.#callMethod('run', id, feeds),
      readState: () => this.#callMethod('readState', id),
      unload: () => this.#callMethod('unload', id),
    });
  }

  /**
   * Returns an engine for many independent runs of programs with constant state. On the CPU it runs several replicas
   * concurrently. Closing it closes this device.
   */
  createReplicatedEngine(): DisposableEngine {
    if (this.name !== 'onnx') return this;
    const { replicaCount, threadCount } = planReplicas();
    return makeEngineDisposable({
      description: this.description,
      load: (program, state) =>
        loadReplicated(replicaCount, async (index) =>
          (await this.#getReplica(index)).load(program, state, threadCount),
        ),
      close: () => this.close(),
    });
  }

  async close(): Promise<void> {
    this.#isClosing = true;
    await Promise.allSettled(this.#replicas.map(async (replica) => (await replica).close()));
    // Native code must not be running when its thread ends.
    await Promise.allSettled(Array.from(this.#pendingRequests.values(), ({ reply }) => reply));
    if (!this.#exitMessage) await this.#callMethod('close');
    await this.#thread.terminate();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #getReplica(index: number): Promise<Device> {
    if (this.#isClosing) throw new RunError(`The ${this.name} engine is closed.`);
    return index === 0 ? this : (this.#replicas[index - 1] ??= Device.open({ name: this.name }));
  }

  #callMethod<Method extends keyof DeviceMethods>(
    method: Method,
    ...args: Parameters<DeviceMethods[Method]>
  ): Result<Method> {
    if (this.#exitMessage) return Promise.reject(new RunError(this.#exitMessage)) as Result<Method>;
    const id = this.#requestCount++;
    const { promise: reply, resolve, reject } = Promise.withResolvers<unknown>();
    const settle = (message: DeviceReply) => {
      this.#pendingRequests.delete(id);
      if ('error' in message) reject(new RunError(message.error));
      else resolve(message.result);
    };
    this.#pendingRequests.set(id, { reply, settle });
    this.#thread.postMessage({ id, method, args } satisfies DeviceRequest);
    return reply as Result<Method>;
  }

  #handleThreadExit(cause: string): void {
    const error = (this.#exitMessage ??= `The thread of the ${this.name} engine exited: ${cause}`);
    for (const [id, { settle }] of this.#pendingRequests) settle({ id, error });
  }
}
