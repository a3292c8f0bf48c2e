import { createRequire } from 'node:module';
import util from 'node:util';
import type { Tensor } from '@tensorflow/tfjs-core';
import { silenceNativeLogs } from '../c-runtime.ts';
import type { Engine, LoadedProgram } from '../engine.ts';
import { findTfjsBinding } from '../hardware/tfjs-binding.ts';
import { lowerNode } from '../lowering.ts';
import type { HostArray, Program } from '../program.ts';
import { createTfjsLowering, type Tf } from './lowering.ts';

const require = createRequire(import.meta.url);

/** For each node, the ids of the values whose last consumer it is. */
function findLastUses(program: Program): number[][] {
  const lastConsumerById = new Map<number, number>();
  program.nodes.forEach((node, index) => node.inputs.forEach((id) => lastConsumerById.set(id, index)));
  for (const id of [...program.state.keys(), ...program.updates, ...program.results.map(({ value }) => value)]) {
    lastConsumerById.delete(id);
  }
  const uses = program.nodes.map((): number[] => []);
  for (const [id, index] of lastConsumerById) uses[index]!.push(id);
  return uses;
}

function loadProgram(tf: Tf, program: Program, initialState: Float32Array[]): LoadedProgram {
  const lowering = createTfjsLowering(tf);
  const disposableIds = findLastUses(program);
  let state = initialState.map((values, index) => tf.tensor(values, [...program.state[index]!]));

  function runStep(feeds: HostArray[]): { updates: Tensor[]; results: Tensor[] } {
    const values = [
      ...state,
      ...feeds.map((feed, i) => tf.tensor(new Float32Array(feed), [...program.feeds[i]!.shape])),
    ];
    program.nodes.forEach((node, index) => {
      // An op may return its operand. Cloning lets every value be disposed independently.
      values.push(tf.tidy(() => tf.clone(lowerNode('tfjs', lowering, node, values))));
      for (const id of disposableIds[index]!) values[id]!.dispose();
    });
    return {
      updates: program.updates.map((id) => tf.clone(values[id]!)),
      results: program.results.map(({ value }) => tf.clone(values[value]!)),
    };
  }

  return {
    async run(feeds) {
      const { updates, results } = tf.tidy(() => runStep(feeds));
      if (updates.length > 0) {
        tf.dispose(state);
        state = updates;
      }
      const arrays = results.map((result, index) => {
        const values = result.dataSync<'float32'>();
        return program.results[index]!.type === 'uint8' ? new Uint8Array(values) : values;
      });
      tf.dispose(results);
      return arrays;
    },
    readState: async () => state.map((tensor) => tensor.dataSync<'float32'>()),
    unload: async () => tf.dispose(state),
  };
}

function loadNativeBackend(binding: string): { tf: Tf; description: string } {
  silenceNativeLogs();
  // The binding's last release calls two helpers that Node 23 removed.
  Object.assign(util, { isArray: Array.isArray, isNullOrUndefined: (value: unknown) => value == null });
  const tf = require(binding) as Tf;
  const { isUsingGpuDevice } = tf.backend() as unknown as { isUsingGpuDevice: boolean };
  return { tf, description: `${isUsingGpuDevice ? 'GPU' : 'CPU'}, @tensorflow/tfjs-node-gpu` };
}

function loadJavaScriptBackend(): { tf: Tf; description: string } {
  require('@tensorflow/tfjs-backend-cpu');
  const description = 'CPU, plain JavaScript (slow; @tensorflow/tfjs-node-gpu is not installed)';
  return { tf: require('@tensorflow/tfjs-core') as Tf, description };
}

export function openTfjsEngine(): Engine {
  const binding = findTfjsBinding();
  const { tf, description } = binding ? loadNativeBackend(binding) : loadJavaScriptBackend();
  tf.enableProdMode();
  return { description, load: async (program, state) => loadProgram(tf, program, state), close: async () => {} };
}
