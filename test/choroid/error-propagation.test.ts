import { describe, expect, test } from 'vitest';
import { CALIBRATION } from '../../src/choroid/measure/calibration.ts';
import { computeSumSd, computeUniformMeanSd } from '../../src/choroid/measure/error-propagation.ts';
import { computeStandardDeviation } from '../../src/statistics/descriptive.ts';
import { Random } from '../../src/util/random.ts';

const { correlation } = CALIBRATION;

describe('the SD of a weighted sum', () => {
  test('agrees with a seeded Monte Carlo simulation of correlated errors', () => {
    const spacingUm = 50;
    const weightedSds = Array.from({ length: 60 }, (_, x) => (x > 20 && x < 30 ? 9 : 1 + x / 30) / 60);
    const decay = Math.exp(-spacingUm / correlation.lengthUm);
    const random = new Random('sum of errors');
    const sums = Array.from({ length: 20_000 }, () => {
      const sharedError = Math.sqrt(correlation.sharedFraction) * random.bell();
      let localError = random.bell();
      return weightedSds.reduce((total, sd) => {
        localError = decay * localError + Math.sqrt(1 - decay ** 2) * random.bell();
        return total + sd * (sharedError + Math.sqrt(1 - correlation.sharedFraction) * localError);
      }, 0);
    });
    expect(Math.abs(computeSumSd(weightedSds, spacingUm) / computeStandardDeviation(sums) - 1)).toBeLessThan(0.02);
  });

  test('is that of the column for one column, and tends to the closed form at any column spacing', () => {
    expect(computeSumSd([7], 12)).toBeCloseTo(7, 12);
    for (const count of [250, 1000])
      expect(computeSumSd(Array(count).fill(1 / count), 3000 / count)).toBeCloseTo(computeUniformMeanSd(3000), 4);
  });
});
