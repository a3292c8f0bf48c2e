import * as tf from '@tensorflow/tfjs-core';
import { expect, test } from 'vitest';
import { CHOROID, RETINA, within } from '../../src/choroid/labels.ts';
import { standardLoss } from '../../src/models/losses.ts';
import { traceProgram } from '../../src/tensor/trace.ts';
import { describeEachEngine } from '../support/engines.ts';

const [HEIGHT, WIDTH] = [40, 50];
const SATURATED_LOGIT = 30;

/** One patch for each of `counts`. Its first `count` pixels are `inside`, and the rest `outside`. */
const createPatches = (counts: number[], inside: number, outside: number) =>
  Float32Array.from(
    counts.flatMap((count) => Array.from({ length: HEIGHT * WIDTH }, (_, index) => (index < count ? inside : outside))),
  );

describeEachEngine((getDevice, tolerance) => {
  // A choroid of 1,500 pixels is predicted exactly, and one of 300 is missed.
  test.each([
    ['batch', 1 - 3001 / 3301],
    ['patch', (0 + (1 - 200 / 500)) / 2],
  ] as const)('the Dice loss of each %s equals the analytic value', async (dicePer, expected) => {
    const feed = { shape: [2, HEIGHT, WIDTH, 1], type: 'float32' } as const;
    const program = traceProgram({ state: [], feeds: [feed, feed] }, ([choroid, labels]) => {
      const computeLoss = (diceWeight: number) =>
        standardLoss({ choroid: choroid as tf.Tensor4D }, labels!, { diceOver: 'choroid', dicePer, diceWeight });
      return { results: [tf.div(tf.sub(computeLoss(100), computeLoss(0)), 100)] };
    });
    await using loadedProgram = await getDevice().load(program, []);
    const [dice] = await loadedProgram.run([
      createPatches([1500, 0], SATURATED_LOGIT, -SATURATED_LOGIT),
      createPatches([1500, 300], within(CHOROID), within(RETINA)),
    ]);
    expect(Math.abs(dice![0]! - expected)).toBeLessThan(tolerance);
  });
});
