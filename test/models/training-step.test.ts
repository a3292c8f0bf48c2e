import { expect, test } from 'vitest';
import { buildNetwork } from '../../src/models/architectures/index.ts';
import { loadTrainer } from '../../src/models/training/load-trainer.ts';
import { OPTIMIZER_NAMES } from '../../src/nn/optimizers.ts';
import { collectTrainingStateSpecs } from '../../src/nn/training/step.ts';
import { initializeWeights } from '../../src/nn/weights.ts';
import { Random } from '../../src/util/random.ts';
import pytorch from '../fixtures/training-steps.json' with { type: 'json' };
import { describeEachEngine, computeRelativeError } from '../support/engines.ts';

const LEARNING_RATE = 0.01;
const network = buildNetwork({ name: 'compact-unet', widths: [3, 4], dilations: [2] }, [
  'retina',
  'choroid',
  'vessels',
]);
const [count, height, width] = pytorch.shape as [number, number, number];
const batch = {
  count,
  height,
  width,
  images: Uint8Array.from(pytorch.images),
  labels: Uint8Array.from(pytorch.labels),
};

describeEachEngine((getDevice, tolerance) => {
  test.each(OPTIMIZER_NAMES)('two steps with %s equal PyTorch', async (optimizer) => {
    const { weightDecay, losses, end } = pytorch[optimizer];
    const state = initializeWeights(collectTrainingStateSpecs(network, optimizer), new Random());
    for (const [name, values] of Object.entries(pytorch.start)) state.get(name)!.values.set(values);
    await using trainer = await loadTrainer(
      getDevice(),
      network,
      { optimizer, weightDecay, diceOver: 'choroid', diceWeight: 1 },
      state,
      batch,
    );
    const firstLoss = await trainer.step(batch, 1, LEARNING_RATE, new Random());
    const firstState = await trainer.readState();
    const secondLoss = await trainer.step(batch, 2, LEARNING_RATE, new Random());
    const secondState = await trainer.readState();

    expect(computeRelativeError([firstLoss, secondLoss], losses)).toBeLessThan(tolerance);
    // In bf16, rounding dominates a gradient whose terms nearly cancel, so the weights are compared as one vector.
    const expectTensorsClose = (expected: Record<string, number[]>, getActual: (name: string) => Float32Array) => {
      const names = Object.keys(expected);
      for (const group of tolerance > 0.001 ? [names] : names.map((name) => [name])) {
        const error = computeRelativeError(
          group.flatMap((name) => [...getActual(name)]),
          group.flatMap((name) => expected[name]!),
        );
        expect(error, group.join()).toBeLessThan(10 * tolerance);
      }
    };
    // After one step, Adam's momentum is a tenth of the gradient.
    if (optimizer === 'adam')
      expectTensorsClose(pytorch.gradients, (name) =>
        firstState.get(`optimizer/momentum/${name}`)!.values.map((value) => 10 * value),
      );
    expectTensorsClose(end, (name) => secondState.get(name)!.values);
  });
});
