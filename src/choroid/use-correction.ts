import { createPlane, type Plane } from '../imaging/plane.ts';
import { applyEdits, forEachChoroidPixel, TISSUE, type Correction } from './correction.ts';
import { rasterizeBoundaries } from './labelled-boundaries.ts';
import { CHOROID, isNotIn, VESSEL, VESSELS_KNOWN } from './labels.ts';

/** A gap is labelled "no choroid" only where the reviewer marked it absent. Other gaps and unmarked vessels are unknown. */
export function createTrainingLabels(correction: Correction): Plane {
  const edited = applyEdits(correction);
  const { width, boundaries, noChoroid, tissue } = edited;
  const regions = rasterizeBoundaries(boundaries, edited, false).pixels;
  const labels = createPlane(edited);
  for (let index = 0; index < regions.length; index++) {
    const label = regions[index]! | (noChoroid[index % width] ? CHOROID : 0);
    labels.pixels[index] = label | (isNotIn(label, CHOROID) ? VESSELS_KNOWN : 0);
  }
  forEachChoroidPixel(edited, (index) => {
    if (tissue[index] !== TISSUE.unknown)
      labels.pixels[index]! |= VESSELS_KNOWN | (tissue[index] === TISSUE.vessel ? VESSEL : 0);
  });
  return labels;
}
