import { createPlane, type Plane } from '../imaging/plane.ts';
import type { CascadeOutput, Prediction } from './scan.ts';
import { STRIP_ROWS } from './strip/flatten.ts';
import { PROBABILITY_BY_COST } from './strip/posterior.ts';
import { mapToSource } from './transforms.ts';

/** For each pixel of the strip, the probability that the CSI lies below it, times 255. */
function computeAboveCsiMap({ strip, csiCosts }: CascadeOutput): Plane {
  const map = createPlane(strip);
  for (let x = 0; x < strip.width; x++) {
    const start = (x >> 1) * STRIP_ROWS.total;
    for (let y = STRIP_ROWS.total - 1, below = 0; y >= 0; y--) {
      map.pixels[y * strip.width + x] = Math.min(255, 255 * below + 0.5);
      below += PROBABILITY_BY_COST[csiCosts[start + y]!]!;
    }
  }
  return map;
}

function multiplyMaps(first: Plane, second: Plane): Plane {
  const product = createPlane(first);
  product.pixels.set(first.pixels.map((value, index) => (value * second.pixels[index]!) / 255 + 0.5));
  return product;
}

/** For each pixel, the highest probability of choroid at or above it. That is the probability of lying below BM. */
function computeBelowBmMap({ width, height, pixels }: Plane): Plane {
  const map = createPlane({ width, height });
  for (let index = 0; index < pixels.length; index++)
    map.pixels[index] = Math.max(pixels[index]!, index < width ? 0 : map.pixels[index - width]!);
  return map;
}

/** The probability map of each target, on the prediction's grid. */
export function getProbabilityMaps({ probabilities, cascade }: Prediction): Prediction['probabilities'] {
  if (!cascade) return probabilities;
  const [fromRetinaGrid, fromStrip] = [mapToSource(cascade.retina).mapPlane, mapToSource(cascade.strip).mapPlane];
  const { retina, choroid: coarseChoroid, fovea } = cascade.retina.probabilities;
  const belowBm = fromRetinaGrid(computeBelowBmMap(coarseChoroid!));
  const choroid = multiplyMaps(belowBm, fromStrip(computeAboveCsiMap(cascade)));
  return {
    retina: retina && fromRetinaGrid(retina),
    choroid,
    vessels: cascade.strip.vessels && multiplyMaps(choroid, fromStrip(cascade.strip.vessels)),
    fovea: fovea && fromRetinaGrid(fovea),
  };
}
