import { readdirSync, writeFileSync } from 'node:fs';
import * as tf from '@tensorflow/tfjs-core';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { openEngine } from '../../../src/tensor/open-engine.ts';
import { traceProgram } from '../../../src/tensor/trace.ts';
import { getToolPath, hasEngineTools } from '../../support/engine-tools.ts';
import { createTempDirectory, writeTestFile } from '../../support/files.ts';

const getTempPath = createTempDirectory();
const feeds = [{ shape: [1], type: 'float32' } as const];
const programs = [tf.neg, tf.square].map((op) => traceProgram({ feeds }, ([x]) => ({ results: [op(x!)] })));

/** Runs both programs on a new engine, checks their results, and returns what was written to standard error. */
async function collectWarnings(): Promise<unknown[]> {
  using write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  await using engine = await openEngine({ name: 'xla' });
  const values = [];
  for (const program of programs) {
    await using loaded = await engine.load(program, []);
    const [result] = await loaded.run([Float32Array.of(3)]);
    values.push(...result!);
  }
  expect(values).toEqual([-3, 9]);
  return write.mock.calls.map(([text]) => text);
}

describe.runIf(hasEngineTools)('the xla engine', () => {
  beforeEach(() => void vi.stubEnv('PIPELINE_XLA_PLUGIN', getToolPath('stand-in-plugin.so')));
  afterEach(() => vi.unstubAllEnvs());

  test('rejects a plugin of another major version', async () => {
    vi.stubEnv('STAND_IN_MAJOR_VERSION', '1');
    await expect(openEngine({ name: 'xla' })).rejects.toThrow(
      /stand-in-plugin\.so implements PJRT 1\.\d+; expected 0\.x/,
    );
  });

  test('rejects a function table that ends before the last function it calls', async () => {
    vi.stubEnv('STAND_IN_TABLE_BYTES', '600');
    await expect(openEngine({ name: 'xla' })).rejects.toThrow('has 600 bytes; expected at least 608');
  });

  test('warns once about cache entries that do not load, and replaces them', async () => {
    vi.stubEnv('PIPELINE_CACHE', getTempPath('cache'));
    expect(await collectWarnings()).toEqual([]);
    for (const name of readdirSync(getTempPath('cache/xla'))) writeFileSync(getTempPath('cache/xla', name), 'corrupt');
    expect(await collectWarnings()).toEqual([expect.stringMatching(/^XLA compile cache: Cannot load .*damaged\n$/)]);
    expect(await collectWarnings()).toEqual([]);
  });

  test('warns once, and still runs, when the cache directory cannot be created', async () => {
    vi.stubEnv('PIPELINE_CACHE', writeTestFile(getTempPath('regular-file'), ''));
    expect(await collectWarnings()).toEqual([expect.stringMatching(/^XLA compile cache: .*ENOTDIR/)]);
  });
});
