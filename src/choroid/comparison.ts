import type { Picture } from '../formats/picture.ts';
import { createPlane, type Plane } from '../imaging/plane.ts';
import { LABEL_VALUES } from './label-map.ts';
import { extractBoundaries } from './labelled-boundaries.ts';
import { drawOverlay } from './overlay.ts';
import type { Boundaries } from './scan.ts';

/** A scan, its labels and a result, all on one grid. */
export interface Comparison {
  image: Plane;
  labels: Plane;
  boundaries: Boundaries;
  /** Vessel probability times 255, for a model that predicts no boundaries. */
  vessels?: Plane;
}

const [DASH_COLUMNS, DASH_PERIOD_COLUMNS] = [4, 8];

/** Draws the predicted boundaries in colour, and the labelled boundaries as white dashes. */
export function drawComparison({ image, labels, boundaries, vessels = createPlane(image) }: Comparison): Picture {
  const vesselLabels = vessels.pixels.map((value) => (value > 127 ? LABEL_VALUES.vessel : 0));
  const picture = drawOverlay(image, boundaries, { ...image, pixels: vesselLabels });
  for (const line of Object.values(extractBoundaries(labels))) {
    line.forEach((row, x) => {
      if (Number.isNaN(row) || x % DASH_PERIOD_COLUMNS >= DASH_COLUMNS) return;
      for (const y of [row - 1, row].filter((candidate) => candidate >= 0))
        picture.samples.fill(255, 3 * (y * image.width + x), 3 * (y * image.width + x + 1));
    });
  }
  return picture;
}
