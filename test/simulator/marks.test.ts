import { expect, test } from 'vitest';
import { createPlane } from '../../src/imaging/plane.ts';
import { drawLine } from '../../src/simulator/drawing.ts';
import { copyWithMarks } from '../../src/simulator/marks.ts';
import { Random } from '../../src/util/random.ts';

test('copyWithMarks changes a small part of a copy, determined by the seed', () => {
  const image = createPlane({ width: 512, height: 496 });
  image.pixels.fill(40);
  for (let seed = 0; seed < 20; seed++) {
    const copy = copyWithMarks(image, new Random(seed));
    const changedCount = copy.pixels.filter((grey) => grey !== 40).length;
    expect([copy.width, copy.height]).toEqual([512, 496]);
    expect(changedCount).toBeGreaterThan(0);
    expect(changedCount).toBeLessThan(0.1 * image.pixels.length);
    expect(Buffer.compare(copyWithMarks(image, new Random(seed)).pixels, copy.pixels)).toBe(0);
  }
  expect(new Set(image.pixels)).toEqual(new Set([40]));
});

test('a line is clipped to the image', () => {
  const image = createPlane({ width: 3, height: 3 });
  drawLine(image, [-2, -2], [5, 5], 1, 9);
  expect([...image.pixels]).toEqual([9, 0, 0, 0, 9, 0, 0, 0, 9]);
});
