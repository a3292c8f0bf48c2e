import { afterEach, expect, test, vi } from 'vitest';
import { computeLearningRate, type Schedule } from '../../src/nn/schedules.ts';
import { ThroughputMeter } from '../../src/nn/training/throughput-meter.ts';

afterEach(() => vi.useRealTimers());

test('schedules warm up and decay as named', () => {
  const computeRates = (schedule: Schedule['schedule'], warmup = 0) =>
    [1, 5, 51, 76].map((step) =>
      Number(computeLearningRate({ schedule, learningRate: 2, warmup, steps: 100 }, step).toFixed(3)),
    );
  expect(computeRates('constant', 0.1)).toEqual([0.2, 1, 2, 2]);
  expect(computeRates('linear')).toEqual([2, 1.92, 1, 0.5]);
  expect(computeRates('cosine')).toEqual([2, 1.992, 1, 0.293]);
  expect(computeRates('step')).toEqual([2, 2, 0.2, 0.02]);
});

test('waiting for a batch counts only while no step runs', async () => {
  vi.useFakeTimers();
  const sleep = (milliseconds: number) => new Promise((resolve) => setTimeout(resolve, milliseconds));
  const meter = new ThroughputMeter();
  const training = (async () => {
    await meter.measureFetch(sleep(500));
    void meter.measureStep(4, sleep(100));
    await meter.measureFetch(sleep(150));
    await meter.measureStep(4, sleep(50));
  })();
  await vi.advanceTimersByTimeAsync(700);
  await training;
  expect(meter.idleFraction).toBe(0.25);
  expect(meter.samplesPerSecond).toBe(40);
});
