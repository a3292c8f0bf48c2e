import type { Scale } from '../../formats/scale.ts';
import type { Profile } from './profile.ts';

/** The search distance from the pit to its rim. Without a scale, fractions of the scan's width are used. */
const RIM_DISTANCES_UM = [1000];
const RIM_WIDTH_FRACTIONS = [1 / 16, 1 / 9, 1 / 6];
/** Retinal thickness at the pit divided by that at the thinner rim. Below `min` it is an optic cup or a hole. */
const PIT_RATIO = { min: 0.4, max: 0.88 };
const PIT_THICKNESS_UM = { min: 120, max: 380 };
const MIN_ILM_FRACTION = 0.5;
/** A step between adjacent columns of more than this fraction of the pit's depth indicates a segmentation error. */
const MAX_STEP_FRACTION = 0.25;
/** The fovea is ambiguous if a second pit has more than this fraction of the deepest pit's depth. */
const AMBIGUOUS_DEPTH_RATIO = 0.7;

export interface Pit {
  column: number;
  /** One minus the thickness ratio that PIT_RATIO limits. */
  depth: number;
}

type Surface = Pick<Profile, 'ilm' | 'retina'>;

const getMaxStep = (values: Float64Array) =>
  Math.max(...values.subarray(1).map((value, x) => Math.abs(value - values[x]!)));

function findPitCandidates({ ilm, retina }: Surface, rimDistance: number): Pit[] {
  const smoothingRadius = Math.max(1, Math.round(rimDistance / 10));
  const smoothed = retina.map((_, x) => {
    let sum = 0;
    for (let step = -smoothingRadius; step <= smoothingRadius; step++)
      sum += (retina[x + step] ?? NaN) * (smoothingRadius + 1 - Math.abs(step));
    return sum / (smoothingRadius + 1) ** 2;
  });
  const pits: Pit[] = [];
  for (let x = rimDistance; x < smoothed.length - rimDistance; x++) {
    if (!(smoothed[x]! < smoothed[x - 1]! && smoothed[x]! <= smoothed[x + 1]!)) continue;
    const [left, right] = [smoothed.subarray(x - rimDistance, x), smoothed.subarray(x + 1, x + rimDistance + 1)];
    // A gap on either side, as at the disc, makes these NaN.
    const ratio = smoothed[x]! / Math.min(Math.max(...left), Math.max(...right));
    const isMinimum = smoothed[x]! <= Math.min(...left, ...right);
    // The retina also thins where BM rises, as over drusen. At the fovea it is the ILM that dips.
    const dip = ilm[x]! - (ilm[x - rimDistance]! + ilm[x + rimDistance]!) / 2;
    const thinning = smoothed[x]! / ratio - smoothed[x]!;
    const isIlmDip =
      dip >= MIN_ILM_FRACTION * thinning &&
      getMaxStep(retina.subarray(x - rimDistance, x + rimDistance + 1)) <= MAX_STEP_FRACTION * thinning;
    if (isMinimum && isIlmDip && ratio >= PIT_RATIO.min && ratio <= PIT_RATIO.max)
      pits.push({ column: x, depth: 1 - ratio });
  }
  return pits;
}

/** Returns the deepest pit in the retinal thickness, or undefined if there is none or it is ambiguous. */
export function findPit(surface: Surface, scale?: Scale): Pit | undefined {
  const { retina } = surface;
  const rimDistances = scale
    ? RIM_DISTANCES_UM.map((um) => um / scale.x)
    : RIM_WIDTH_FRACTIONS.map((share) => share * retina.length);
  const isPlausible = ({ column }: Pit) =>
    !scale || (retina[column]! * scale.y >= PIT_THICKNESS_UM.min && retina[column]! * scale.y <= PIT_THICKNESS_UM.max);
  const pits = rimDistances
    .flatMap((rimDistance) => findPitCandidates(surface, Math.max(2, Math.round(rimDistance))))
    .filter(isPlausible);
  const [deepest, ...others] = pits.toSorted((a, b) => b.depth - a.depth);
  const isAmbiguous = ({ column, depth }: Pit) =>
    Math.abs(column - deepest!.column) > rimDistances[0]! && depth > AMBIGUOUS_DEPTH_RATIO * deepest!.depth;
  return others.some(isAmbiguous) ? undefined : deepest;
}
