// Marks that a viewer burns into an exported scan.
import { createPlane, type Plane } from '../imaging/plane.ts';
import type { Random } from '../util/random.ts';
import { drawLine, drawPseudoText, fillBox } from './drawing.ts';

/** Position and size are in pixels. */
interface MarkStyle {
  x: number;
  y: number;
  size: number;
  lineWidth: number;
  grey: number;
}

type DrawMark = (image: Plane, style: MarkStyle, random: Random) => void;

const drawText: DrawMark = (image, { x, y, grey }, random) =>
  drawPseudoText(image, x + 6, y + 3, 2 + random.below(13), random.logUniform(6, 22), grey, random);

const drawTextBox: DrawMark = (image, style, random) => {
  fillBox(image, style.x, style.y, 1.5 * style.size, style.size / 3, random.chance(0.5) ? 0 : random.below(256));
  drawText(image, style, random);
};

const drawScaleBar: DrawMark = (image, style, random) => {
  const { x, y, size, lineWidth, grey } = style;
  fillBox(image, x, y, lineWidth + 1, size / 2, grey);
  fillBox(image, x, y + size / 2, size / 4, lineWidth + 1, grey);
  drawText(image, style, random);
};

/** A square with an arrow in the scan direction and a letter on each side, as on a Cirrus export. */
const drawDirectionIcon: DrawMark = (image, { x, y, size, lineWidth, grey }, random) => {
  for (const yFraction of [0, 0.5, 1]) fillBox(image, x, y + yFraction * size, size + lineWidth, lineWidth, grey);
  for (const xFraction of [0, 1]) fillBox(image, x + xFraction * size, y, lineWidth, size, grey);
  const [middleX, middleY] = [x + size / 2, y + size / 2];
  for (const offset of [-5, 5]) drawLine(image, [x + size - 8, middleY + offset], [x + size, middleY], lineWidth, grey);
  for (const side of [-1, 1]) {
    drawPseudoText(image, middleX - 3 + side * (size / 2 + 10), middleY - 4, 1, 9, grey, random);
    drawPseudoText(image, middleX - 3, middleY - 4 + side * (size / 2 + 12), 1, 9, grey, random);
  }
};

const drawCaliper: DrawMark = (image, style, random) => {
  const { x, y, size, lineWidth, grey } = style;
  const endX = x + (random.chance(0.5) ? 0 : random.within(0.3 * size));
  drawLine(image, [x, y - size / 2], [endX, y + size / 2], lineWidth, grey);
  fillBox(image, x - 5, y - size / 2, 10 + lineWidth, lineWidth, grey);
  fillBox(image, endX - 5, y + size / 2, 10 + lineWidth, lineWidth, grey);
  drawText(image, style, random);
};

/** A vertical cursor, or a horizontal or oblique ruler. */
const drawRuler: DrawMark = (image, { x, y, size, lineWidth, grey }, random) => {
  if (random.chance(0.5)) return fillBox(image, x, 0, lineWidth, image.height, grey);
  const rise = random.chance(0.5) ? 0 : random.within(size);
  drawLine(image, [x - 2 * size, y - rise], [x + 2 * size, y + rise], lineWidth, grey);
};

const MARKS = [drawText, drawTextBox, drawScaleBar, drawDirectionIcon, drawDirectionIcon, drawCaliper, drawRuler];

/** Draws 1 to 5 marks into `image`, at random positions. */
export function drawMarks(image: Plane, random: Random): void {
  for (let count = 1 + random.below(5); count > 0; count--) {
    const style = {
      x: random.below(image.width),
      y: random.below(image.height),
      size: random.uniform(25, 110),
      lineWidth: 1 + random.below(2),
      grey: random.chance(0.7) ? 255 : random.uniform(70, 230),
    };
    MARKS[random.below(MARKS.length)]!(image, style, random);
  }
}

/** Returns a copy of `image` with burned-in text, calipers, icons or lines, to augment real scans. */
export function copyWithMarks(image: Plane, random: Random): Plane {
  const copy = createPlane(image);
  copy.pixels.set(image.pixels);
  drawMarks(copy, random);
  return copy;
}
