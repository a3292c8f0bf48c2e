import { expect, test } from 'vitest';
import { invertGrid, resampleImage, resampleLabels } from '../../src/imaging/resample.ts';
import { shiftColumns } from '../../src/imaging/shift-columns.ts';
import { generatePlane } from '../support/planes.ts';

const ramp = generatePlane(60, 50, (x, y) => 10 + 2 * x + 2 * y);

test.each([
  { left: 5.3, top: 4.6, stepX: 1, stepY: 1 },
  { left: 8, top: 7.2, stepX: 0.4, stepY: 0.7 },
  { left: 9.5, top: 8.1, stepX: 2.6, stepY: 1.9 },
  { left: 50, top: 6, stepX: -1.5, stepY: 1.1 },
])('a linear ramp has its exact value at each centre of the grid %o', (grid) => {
  const { pixels } = resampleImage(ramp, { ...grid, width: 15, height: 15 });
  const errors = Array.from(pixels, (value, index) => {
    const x = grid.left + ((index % 15) + 0.5) * grid.stepX - 0.5;
    const y = grid.top + (Math.floor(index / 15) + 0.5) * grid.stepY - 0.5;
    return Math.abs(value - (10 + 2 * x + 2 * y));
  });
  expect(Math.max(...errors)).toBeLessThan(0.6);
});

test('shrinking stripes of one pixel gives their mean, and no alias', () => {
  const stripes = generatePlane(90, 4, (x) => 200 * (x % 2));
  const { pixels } = resampleImage(stripes, { left: 9, top: 1, stepX: 3, stepY: 1, width: 20, height: 1 });
  expect(Math.max(...pixels) - Math.min(...pixels)).toBeLessThan(8);
  expect(Math.abs(pixels[0]! - 100)).toBeLessThan(4);
});

test('the gain and offset are applied, and the result saturates', () => {
  const steps = generatePlane(30, 3, (x) => [10, 100, 200][Math.floor(x / 10)]!);
  const grid = { left: 0, top: 0, stepX: 1, stepY: 1, width: 30, height: 3 };
  const { pixels } = resampleImage(steps, grid, { gain: 2, offset: -50 });
  expect([pixels[5], pixels[15], pixels[25]]).toEqual([0, 150, 255]);
});

test('labels return to their pixels through a finer, mirrored grid and its inverse', () => {
  const labels = generatePlane(9, 7, (x, y) => 1 + ((5 * x + 3 * y) % 11));
  const grid = { left: 10, top: -1, stepX: -0.5, stepY: 0.25, width: 24, height: 40 };
  const resampled = resampleLabels(labels, grid);
  expect(resampled.pixels[0]).toBe(0);
  expect(resampleLabels(resampled, invertGrid(grid, labels))).toEqual(labels);
});

test('each column is shifted by its own offset, with zeros outside', () => {
  const shifted = shiftColumns(
    generatePlane(3, 3, (x, y) => 10 * (y + 1) + x),
    Int32Array.of(-1, 0, 2),
    2,
  );
  expect([...shifted.pixels]).toEqual([0, 11, 32, 10, 21, 0]);
});
