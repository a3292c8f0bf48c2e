import { clamp } from '../imaging/plane.ts';
import { smoothstep, SmoothNoise } from './noise.ts';
import type { SceneRandom } from './scene.ts';

const [MIN_THICKNESS_UM, MAX_THICKNESS_UM] = [15, 820];

/** Sub-foveal thickness in micrometres, before any myopic thinning. */
function sampleCentralThickness(random: SceneRandom): number {
  if (!random.isVaried) return random.sampleUniform(100, 380);
  const quantile = random.next();
  if (quantile < 0.1) return random.logUniform(35, 130);
  if (quantile < 0.64) return random.uniform(120, 420);
  return 420 * (800 / 420) ** (random.next() ** 1.2);
}

/**
 * Choroid thickness at each lateral position `x`, in micrometres. It is greatest near the fovea and falls off at a
 * different rate on each side.
 */
export function sampleChoroidThickness(x: Float32Array, foveaX: number | undefined, random: SceneRandom): Float32Array {
  const noise = new SmoothNoise(random);
  const centralThickness = sampleCentralThickness(random);
  // Relative variation is smaller in a thick choroid.
  const variationScale = Math.min(1, Math.sqrt(220 / centralThickness));
  const coarseVariation = variationScale * random.sampleUniform(0.03, 0.2);
  const fineVariation = variationScale * random.sampleUniform(0, 0.07);
  const peakX = (foveaX ?? 0) + random.sampleUniform(-800, 800);
  const [left, right] = [0, 1].map(() => ({
    logTaper: foveaX === undefined ? 0 : 0.9 * random.sampleUniform(0, 1) ** 1.5,
    distanceUm: random.sampleUniform(3500, 6000),
  }));
  return x.map((xUm) => {
    const { logTaper, distanceUm } = xUm < peakX ? left! : right!;
    const logFactor =
      coarseVariation * noise.sampleCurve(0, xUm / 2400) +
      fineVariation * noise.sampleCurve(1, xUm / 650) -
      logTaper * smoothstep(Math.abs(xUm - peakX) / distanceUm);
    return clamp(centralThickness * Math.exp(logFactor), MIN_THICKNESS_UM, MAX_THICKNESS_UM);
  });
}
