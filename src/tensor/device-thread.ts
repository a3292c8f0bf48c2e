// Entry point of the worker thread that owns the device.
import { parentPort } from 'node:worker_threads';
import { getErrorMessage } from '../util/errors.ts';
import { GarbageCollectionScheduler } from '../util/garbage-collection.ts';
import { getByteSize, toSharedBytes } from '../util/shared-memory.ts';
import type { Engine, EngineSettings, LoadedProgram } from './engine.ts';
import { openEngine } from './open-engine.ts';
import type { HostArray, Program } from './program.ts';

let engine: Engine;
let programCount = 0;
const programs = new Map<number, LoadedProgram>();
const garbage = new GarbageCollectionScheduler();

function getProgram(id: number): LoadedProgram {
  const program = programs.get(id);
  if (!program) throw new Error(`Program ${id} is not loaded: it was used after unload().`);
  return program;
}

const methods = {
  async open(settings: EngineSettings) {
    engine = await openEngine(settings);
    return engine.description;
  },
  async load(program: Program, state: Float32Array[], threadCount?: number) {
    const id = programCount++;
    programs.set(id, await engine.load(program, state, threadCount));
    return id;
  },
  async run(id: number, feeds: HostArray[]) {
    const results = await getProgram(id).run(feeds);
    garbage.addBytes(getByteSize(feeds) + getByteSize(results));
    // uint8 results are pixels for the worker pool. Shared memory avoids a copy at each thread boundary.
    return results.map((values) => (values instanceof Uint8Array ? toSharedBytes(values) : values));
  },
  readState: async (id: number) => getProgram(id).readState(),
  async unload(id: number) {
    const program = programs.get(id);
    programs.delete(id);
    await program?.unload();
  },
  async close() {
    await Promise.all([...programs.keys()].map(methods.unload));
    await engine?.close();
  },
};

export type DeviceMethods = typeof methods;

export interface DeviceRequest {
  id: number;
  method: keyof DeviceMethods;
  args: unknown[];
}

export type DeviceReply = { id: number; result: unknown } | { id: number; error: string };

parentPort!.on('message', ({ id, method, args }: DeviceRequest) => {
  const sendReply = (message: DeviceReply) => parentPort!.postMessage(message);
  (methods[method] as (...values: unknown[]) => Promise<unknown>)(...args).then(
    (result) => sendReply({ id, result }),
    (error) => sendReply({ id, error: getErrorMessage(error) }),
  );
});
