import { expect, test } from 'vitest';
import { Device } from '../../src/tensor/device.ts';
import type { DisposableEngine, DisposableProgram } from '../../src/tensor/engine.ts';
import { openEngine } from '../../src/tensor/open-engine.ts';
import type { Program } from '../../src/tensor/program.ts';

const NEGATION: Program = {
  state: [],
  feeds: [{ shape: [1], type: 'float32' }],
  nodes: [{ op: 'neg', inputs: [0], shape: [1], attributes: {} }],
  updates: [],
  results: [{ shape: [1], type: 'float32', value: 1 }],
};
const FEEDS = [Float32Array.of(2)];

test.each<[string, () => Promise<DisposableEngine>]>([
  ['an in-thread engine', () => openEngine({ name: 'onnx' })],
  ['a device', () => Device.open({ name: 'onnx' })],
  ['a replicated engine', async () => (await Device.open({ name: 'onnx' })).createReplicatedEngine()],
])('`await using` unloads a program of %s', async (_, createEngine) => {
  await using engine = await createEngine();
  let disposedProgram: DisposableProgram;
  {
    await using program = await engine.load(NEGATION, []);
    disposedProgram = program;
    expect(await program.run(FEEDS)).toEqual([Float32Array.of(-2)]);
  }
  await expect(disposedProgram.run(FEEDS)).rejects.toThrow(/Session already disposed|is not loaded/);
});

test('`await using` closes a device when its block throws, and closing it again has no effect', async () => {
  const device = await Device.open({ name: 'onnx' });
  async function throwWhileOpen(): Promise<void> {
    await using openDevice = device;
    throw new Error(`Failed on ${openDevice.name}.`);
  }
  await expect(throwWhileOpen()).rejects.toThrow('Failed on onnx.');
  await expect(device.load(NEGATION, [])).rejects.toThrow('The thread of the onnx engine exited');
  await expect(device.close()).resolves.toBeUndefined();
});
