import { existsSync, statSync } from 'node:fs';
import { RunError } from '../../util/errors.ts';
import { silenceNativeLogs } from '../c-runtime.ts';
import type { Engine, LoadedProgram } from '../engine.ts';
import { findXlaPlugin, XLA_INSTALL_COMMAND } from '../hardware/xla-plugin.ts';
import type { HostTensor, Program } from '../program.ts';
import { CompileCache } from './compile-cache.ts';
import type { Handle } from './pjrt-api.ts';
import { PjrtClient } from './pjrt-client.ts';
import { toStableHlo } from './to-stablehlo.ts';

function loadProgram(
  client: PjrtClient,
  executable: Handle,
  program: Program,
  initialState: Float32Array[],
): LoadedProgram {
  const stateTensors = program.state.map((shape): HostTensor => ({ shape, type: 'float32' }));
  let state = initialState.map((values, index) => client.upload(values, stateTensors[index]!));

  const downloadAll = async (buffers: Handle[], tensors: HostTensor[]) => {
    const transfers = buffers.map((buffer, index) => client.download(buffer, tensors[index]!));
    // No buffer may be freed while another's transfer is still writing.
    await Promise.allSettled(transfers);
    return Promise.all(transfers);
  };

  return {
    async run(feeds) {
      const uploaded = feeds.map((values, index) => client.upload(values, program.feeds[index]!));
      const outputs = client.execute(
        executable,
        [...state, ...uploaded],
        program.updates.length + program.results.length,
      );
      client.free(uploaded);
      const results = outputs.splice(program.updates.length);
      if (outputs.length > 0) {
        client.free(state);
        state = outputs;
      }
      try {
        return await downloadAll(results, program.results);
      } finally {
        client.free(results);
      }
    },
    readState: () => downloadAll(state, stateTensors) as Promise<Float32Array[]>,
    unload: async () => client.free(state.splice(0)),
  };
}

export function openXlaEngine(precision: 'bf16' | 'f32'): Engine {
  const plugin = findXlaPlugin();
  if (!plugin) throw new RunError(`XLA's CUDA plugin was not found. Install it with: ${XLA_INSTALL_COMMAND}`);
  if (!existsSync(plugin)) throw new RunError(`PIPELINE_XLA_PLUGIN names ${plugin}, which does not exist.`);
  silenceNativeLogs();
  const client = new PjrtClient(plugin);
  const { size, mtimeMs } = statSync(plugin);
  const cache = new CompileCache(client, JSON.stringify([plugin, size, mtimeMs]));
  return {
    description: `${client.deviceKind}, XLA in ${precision}`,
    load: async (program, state) =>
      loadProgram(client, await cache.getExecutable(toStableHlo(program, precision)), program, state),
    async close() {
      await cache.close();
      client.close();
    },
  };
}
