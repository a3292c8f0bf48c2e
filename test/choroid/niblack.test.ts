import { expect, test } from 'vitest';
import { describeWindow, getNiblackWindow } from '../../src/choroid/measure/niblack-window.ts';
import { NiblackThreshold } from '../../src/imaging/niblack.ts';
import { mean } from '../../src/statistics/descriptive.ts';
import { generatePlane } from '../support/planes.ts';

test.each([0.5, 1, 2, 4])("Niblack's test, stretched by %d, equals the rule applied pixel by pixel", (stretch) => {
  const image = generatePlane(30, 25, (x, y) => (x * x * 7 + y * 31) % 256);
  const niblack = new NiblackThreshold(image, { radius: 5, aspectRatio: stretch, k: 0.2 });
  const countDarkInRow = (y: number) => {
    const counts = new Int32Array(30);
    niblack.countDarkPixels(y, 0, 12, counts);
    niblack.countDarkPixels(y, 12, 30, counts);
    return counts;
  };
  const expected = generatePlane(30, 25, (x, y) => {
    const disc = [...image.pixels].filter(
      (_, index) => (((index % 30) - x) / stretch) ** 2 + (Math.floor(index / 30) - y) ** 2 <= 26,
    );
    return Number(
      image.pixels[y * 30 + x]! <= mean(disc) + 0.2 * Math.sqrt(mean(disc.map((value) => (value - mean(disc)) ** 2))),
    );
  });
  expect(generatePlane(30, 25, (x, y) => countDarkInRow(y)[x]!)).toEqual(expected);
});

test("Niblack's window is ImageJ's at the usual scales, and covers the same tissue at others", () => {
  expect([8.5, 11.7, 16, 5.7, 2.9, 23].map((x) => describeWindow(getNiblackWindow({ x, y: 4 })))).toEqual([
    ...Array(3).fill('radius 15 px, k 0.2'),
    'radius 30 x 15 px, k 0.2',
    'radius 60 x 15 px, k 0.2',
    'radius 7.5 x 15 px, k 0.2',
  ]);
});

test("Niblack's sums stay exact in the widest window, on white", () => {
  const counts = new Int32Array(600);
  const image = generatePlane(600, 40, (x, y) => (x === 300 && y === 20 ? 254 : 255));
  new NiblackThreshold(image, { ...getNiblackWindow({ x: 1, y: 1 }), k: 0 }).countDarkPixels(20, 0, 600, counts);
  // A white pixel is at most the mean only where its window misses the grey one.
  expect([...counts]).toEqual(Array.from(counts, (_, x) => Number(x === 300 || Math.abs(x - 300) > 240)));
});
