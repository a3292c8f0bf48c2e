import { createPlane, type Plane } from '../imaging/plane.ts';
import { mean } from '../statistics/descriptive.ts';
import { rasterizeBoundaries } from './labelled-boundaries.ts';
import { CHOROID, isIn, VESSEL, VESSELS_KNOWN } from './labels.ts';
import type { Segmentation } from './scan.ts';

/** The ILM or BM is unknown in a column where the teachers differ by more. */
const MAX_DISAGREEMENT_ROWS = 4;
/** A uniform distribution of this half-width has an SD of 1. */
const HALF_WIDTH_PER_SD = Math.sqrt(3);
/** Bayer's ordered dither. A dithered label has the teacher's probability as its mean. */
const DITHER_THRESHOLDS = [0, 8, 2, 10, 12, 4, 14, 6, 3, 11, 1, 9, 15, 7, 13, 5].map((rank) => 16 * rank + 7.5);

export interface Teachers {
  /** One model's results for several views of a scan, all on the same grid. */
  views: Segmentation[];
  /** Another model's result, which counts where it is not withheld. */
  second: Segmentation;
  /** The weight of `second` in the CSI, from 0 to 1. */
  secondWeight: number;
}

function computeAgreedLine({ views, second }: Teachers, name: 'ilm' | 'bm'): Float64Array {
  return second.boundaries[name].map((secondRow, x) => {
    const rows = [...views.map(({ boundaries }) => boundaries[name][x]!), ...[secondRow].filter(Number.isFinite)];
    return Math.max(...rows) - Math.min(...rows) <= MAX_DISAGREEMENT_ROWS ? mean(rows) : NaN;
  });
}

/**
 * The teachers' mean CSI in column `x`, or NaN if a view has no estimate. Its variance is their disagreement plus the
 * inverse of their mean precision, so a teacher that sees the CSI narrows it if the others agree.
 */
function combineCsiEstimates({ views, second, secondWeight }: Teachers, x: number): { row: number; sd: number } {
  const weightOfSecond = Number.isNaN(second.boundaries.csi[x]) ? 0 : secondWeight;
  const components = [
    ...views.map(({ uncertainty }) => ({ uncertainty, weight: (1 - weightOfSecond) / views.length })),
    { uncertainty: second.uncertainty, weight: weightOfSecond },
  ].filter(({ weight }) => weight > 0);
  let [row, meanSquare, precision] = [0, 0, 0];
  for (const { uncertainty, weight } of components) {
    const [estimate, sd] = [uncertainty?.estimates.csi[x] ?? NaN, uncertainty?.sd.csi[x] ?? NaN];
    row += weight * estimate;
    meanSquare += weight * estimate ** 2;
    precision += weight / sd ** 2;
  }
  return { row, sd: Math.sqrt(Math.max(0, meanSquare - row ** 2) + 1 / precision) };
}

/**
 * Model-made labels that keep the teachers' uncertainty. The CSI is a band of "choroid or sclera" that has their SD,
 * and the vessels are dithered. A student therefore gains nothing by moving the CSI to an easier edge.
 */
export function createTeacherLabels(teachers: Teachers): Plane {
  const { views, second } = teachers;
  const [ilm, bm] = [computeAgreedLine(teachers, 'ilm'), computeAgreedLine(teachers, 'bm')];
  const bands = Array.from(bm, (bmRow, x) => {
    const { row, sd } = combineCsiEstimates(teachers, x);
    return { row, halfWidth: Math.max(0, Math.min(HALF_WIDTH_PER_SD * sd, row - bmRow - 2)) };
  });
  const rasterizeBandEdge = (side: number) => {
    const csi = Float64Array.from(bands, ({ row, halfWidth }) => row + side * halfWidth);
    return rasterizeBoundaries({ ilm, bm, csi }, second, false).pixels;
  };
  const [shallowest, deepest] = [rasterizeBandEdge(-1), rasterizeBandEdge(1)];
  const vesselMaps = views.flatMap(({ vessels }) => vessels?.pixels ?? []);
  const labels = createPlane(second);
  for (let index = 0; index < shallowest.length; index++) {
    labels.pixels[index] = shallowest[index]! & deepest[index]!;
    if (vesselMaps.length === 0 || !isIn(labels.pixels[index]!, CHOROID)) continue;
    const threshold = DITHER_THRESHOLDS[4 * (Math.floor(index / labels.width) % 4) + ((index % labels.width) % 4)]!;
    const probability = vesselMaps.reduce((total, map) => total + map[index]!, 0) / vesselMaps.length;
    labels.pixels[index]! |= VESSELS_KNOWN | (probability > threshold ? VESSEL : 0);
  }
  return labels;
}
