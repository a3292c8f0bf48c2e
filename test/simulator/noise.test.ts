import { expect, test } from 'vitest';
import { SmoothNoise } from '../../src/simulator/noise.ts';
import { Random } from '../../src/util/random.ts';

test.each([0.13, 1, 2.7])('a column sampled at intervals of %d equals its points sampled one by one', (step) => {
  const noise = new SmoothNoise(new Random(0));
  const column = noise.sampleColumn(3.4, -5.2, step, 50).slice(0, 50);
  for (const [index, value] of column.entries())
    expect(value).toBeCloseTo(noise.sampleColumn(3.4, -5.2 + index * step, 1, 1)[0]!, 5);
});
