import { clamp } from '../imaging/plane.ts';
import { median } from '../statistics/descriptive.ts';
import { REFLECTING_BANDS, type Anatomy } from './anatomy.ts';
import { gaussian, SmoothNoise } from './noise.ts';
import type { Frame } from './frame.ts';
import type { SceneRandom } from './scene.ts';

/** In micrometres per micrometre. A steeper wall returns no signal. */
const MAX_SLOPE = 0.95;

/** Depth of BM in each column, before the vertical offset in the frame is chosen. */
function sampleWallDepths(
  { x, pattern }: Anatomy,
  discX: number | undefined,
  isMyopic: boolean,
  random: SceneRandom,
): Float32Array {
  const noise = new SmoothNoise(random);
  const span = x.at(-1)! - x[0]!;
  if (pattern === 'circle') {
    const [amplitude, phase] = [
      isMyopic ? random.sampleUniform(200, 1500) : random.sampleUniform(0, 200),
      random.within(Math.PI),
    ];
    const secondHarmonic = random.sampleUniform(0, 0.4);
    const evaluateWave = (angle: number) => Math.sin(angle + phase) + secondHarmonic * Math.sin(2 * angle);
    return x.map((xUm) => amplitude * evaluateWave((2 * Math.PI * xUm) / span) + 12 * noise.sampleCurve(0, xUm / 900));
  }
  const tilt = random.sampleUniform(-1, 1) * (isMyopic ? 0.3 : random.chanceIfVaried(0.3) ? 0.18 : 0.06);
  // One over twice the radius of curvature.
  const halfCurvature = isMyopic ? random.sampleUniform(0.5, 6) * 1e-5 : random.sampleUniform(-0.4, 1.6) * 1e-5;
  const undulationUm = isMyopic && random.chance(0.5) ? random.sampleUniform(20, 220) : random.sampleUniform(2, 20);
  const vertexX = discX ?? random.within(0.25 * span);
  const [left, right] = [0, 1].map(() =>
    discX === undefined ? 0 : random.sampleUniform(-0.04, isMyopic ? 0.5 : 0.14),
  );
  const step = discX === undefined ? 0 : random.within(isMyopic ? 330 : 60);
  const funnel = discX === undefined ? 0 : random.sampleUniform(0, isMyopic ? 300 : 60);
  return x.map((xUm) => {
    const vertexOffset = xUm - vertexX;
    const sides = (vertexOffset < 0 ? left! : right!) * Math.abs(vertexOffset) + step * Math.tanh(vertexOffset / 500);
    const ripples = undulationUm * noise.sampleCurve(0, xUm / 2300) + 1.5 * noise.sampleCurve(1, xUm / 300);
    return (
      tilt * xUm -
      halfCurvature * vertexOffset * vertexOffset -
      sides +
      funnel * gaussian(vertexOffset / 1400) +
      ripples
    );
  });
}

/** Sets the curvature and the vertical position of BM. Returns the absolute slope in each column. */
export function positionEyeInFrame(
  anatomy: Anatomy,
  { height, scale }: Frame,
  discX: number | undefined,
  isMyopic: boolean,
  random: SceneRandom,
): Float32Array {
  const rawDepths = sampleWallDepths(anatomy, discX, isMyopic, random);
  const rawSlopes = rawDepths.map((depth, column) => (depth - (rawDepths[column - 1] ?? depth)) / scale.x);
  const slopes = rawSlopes.map((rawSlope) => MAX_SLOPE * Math.tanh(rawSlope / MAX_SLOPE));
  let depth = 0;
  const relativeDepths = slopes.map((slope) => (depth += slope * scale.x));

  const frameDepth = height * scale.y;
  // An operator leaves room for a thick choroid.
  const maxDepthFraction = clamp(0.92 - median([...anatomy.choroid]) / frameDepth, 0.3, 0.72);
  const depthFraction = random.chanceIfVaried(0.08)
    ? random.sampleUniform(0.02, 1)
    : random.sampleUniform(0.25, isMyopic ? 0.85 : maxDepthFraction);
  const anchor = isMyopic ? relativeDepths.reduce((a, b) => Math.max(a, b)) : median([...relativeDepths]);
  // Tissue that crosses the zero-delay line at the top of the frame is mirrored.
  const mirrorShift = random.chanceIfVaried(0.04) ? random.sampleUniform(0.2, 0.7) * frameDepth : 0;
  const offset = (isMyopic ? 0.1 + depthFraction : depthFraction) * frameDepth - anchor - mirrorShift;
  const jitter = random.chanceIfVaried(0.1) ? random.sampleUniform(0.5, 3) : 0;
  anatomy.bm.set(relativeDepths.map((relativeDepth) => relativeDepth + offset + jitter * random.bell()));

  // An A-scan crosses a tilted layer obliquely, which increases its vertical thickness.
  for (const lengths of [anatomy.choroid, ...Object.values(anatomy.layers).map(({ thickness }) => thickness)]) {
    slopes.forEach((slope, column) => (lengths[column]! *= Math.sqrt(1 + slope * slope)));
  }
  const fading = random.sampleUniform(0, 22);
  for (const name of REFLECTING_BANDS) {
    const { level } = anatomy.layers[name];
    slopes.forEach((slope, column) => (level[column] = Math.max(-19, level[column]! - fading * Math.abs(slope))));
  }
  return slopes.map(Math.abs);
}
