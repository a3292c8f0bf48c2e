// Drawing primitives. All of them clip to the image.
import type { Plane } from '../imaging/plane.ts';
import type { Random } from '../util/random.ts';

export function fillBox(
  { width, height, pixels }: Plane,
  x: number,
  y: number,
  boxWidth: number,
  boxHeight: number,
  value: number,
): void {
  const [left, right] = [Math.max(0, Math.round(x)), Math.min(width, Math.round(x + boxWidth))];
  const endRow = Math.min(height, Math.round(y + boxHeight));
  for (let row = Math.max(0, Math.round(y)); row < endRow; row++) {
    for (let column = left; column < right; column++) pixels[row * width + column] = value;
  }
}

/** Draws random seven-segment glyphs, `size` pixels high. */
export function drawPseudoText(
  image: Plane,
  x: number,
  y: number,
  letterCount: number,
  size: number,
  grey: number,
  random: Random,
): void {
  const [letterWidth, stroke] = [0.6 * size, Math.max(1, Math.round(size / 7))];
  for (let letter = 0, left = x; letter < letterCount; letter++, left += letterWidth + 2 * stroke) {
    if (random.chance(0.15)) continue;
    for (const yFraction of [0, 0.5, 1])
      if (random.chance(0.55)) fillBox(image, left, y + yFraction * size, letterWidth, stroke, grey);
    for (const xFraction of [0, 1]) {
      for (const yFraction of [0, 0.5])
        if (random.chance(0.6))
          fillBox(image, left + xFraction * letterWidth, y + yFraction * size, stroke, size / 2, grey);
    }
  }
}

type Point = readonly [x: number, y: number];

export function drawLine(image: Plane, from: Point, to: Point, lineWidth: number, grey: number): void {
  const [deltaX, deltaY] = [to[0] - from[0], to[1] - from[1]];
  const stepCount = Math.max(1, Math.ceil(Math.max(Math.abs(deltaX), Math.abs(deltaY))));
  for (let step = 0; step <= stepCount; step++)
    fillBox(
      image,
      from[0] + (deltaX * step) / stepCount,
      from[1] + (deltaY * step) / stepCount,
      lineWidth,
      lineWidth,
      grey,
    );
}
