// Export artefacts: resampling blur, blank margins and burned-in marks.
import { CHOROID, isNotIn, NO_TISSUE } from '../choroid/labels.ts';
import type { Plane } from '../imaging/plane.ts';
import { fillBox } from './drawing.ts';
import { drawMarks } from './marks.ts';
import type { SceneRandom } from './scene.ts';

/** Adds the blank wedges that frame registration leaves. Columns whose choroid runs under a wedge keep their labels. */
function addWedges(image: Plane, labels: Plane, random: SceneRandom): void {
  const { width, height } = image;
  const grey = random.chance(0.45) ? 255 : 0;
  const slope = random.within(0.12) * random.next();
  const [top, bottom] = [
    random.sampleUniform(-0.1, 0.14) * height,
    height * (random.chance(0.35) ? random.sampleUniform(0.6, 0.9) : random.sampleUniform(0.88, 1.1)),
  ];
  for (let x = 0; x < width; x++) {
    const shift = slope * (x - width / 2);
    fillBox(image, x, 0, 1, top + shift, grey);
    fillBox(image, x, bottom + shift, 1, height, grey);
    const edgeLabel = labels.pixels[Math.round(bottom + shift) * width + x] ?? 0;
    if (isNotIn(edgeLabel, CHOROID)) fillBox(labels, x, bottom + shift, 1, height, NO_TISSUE);
  }
  for (const isRight of [false, true]) {
    if (!random.chance(0.35)) continue;
    const margin = Math.round(random.logUniform(1, 0.15 * width));
    fillBox(image, isRight ? width - margin : 0, 0, margin, height, grey);
    fillBox(labels, isRight ? width - margin : 0, 0, margin, height, NO_TISSUE);
  }
}

/** Applies a 3-tap blur, which correlates the noise as resizing does. `stride` is the index offset of a neighbour. */
function blendNeighbours({ pixels }: Plane, stride: number, weight: number): void {
  const original = pixels.slice();
  for (let index = stride; index < pixels.length - stride; index++)
    pixels[index] =
      original[index]! * (1 - 2 * weight) + (original[index - stride]! + original[index + stride]!) * weight + 0.5;
}

export function addExportArtefacts(image: Plane, labels: Plane, random: SceneRandom): void {
  if (random.chanceIfVaried(0.35)) blendNeighbours(image, 1, random.sampleUniform(0.05, 0.3));
  if (random.chanceIfVaried(0.2)) blendNeighbours(image, image.width, random.sampleUniform(0.05, 0.3));
  if (random.chanceIfVaried(0.3)) addWedges(image, labels, random);
  if (random.chanceIfVaried(0.28)) drawMarks(image, random);
}
