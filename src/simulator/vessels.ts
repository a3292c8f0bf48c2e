import { clamp } from '../imaging/plane.ts';
import type { Frame } from './frame.ts';
import type { SceneRandom } from './scene.ts';

/** The cross-section of a choroidal vessel: a sheared ellipse whose depth follows the local choroid thickness. */
export interface Vessel {
  /** Centre and half-width, in columns. */
  column: number;
  radiusColumns: number;
  /** Depth of the centre and half-height, as fractions of the thickness. */
  relativeDepth: number;
  relativeRadius: number;
  /** Vertical offset of the right end, in half-heights. */
  shear: number;
}

const [MIN_DIAMETER_UM, MAX_DIAMETER_UM] = [18, 320];

/**
 * Yields vessels in rows, from Haller's layer at the CSI up through Sattler's layer; the diameter falls towards BM.
 * `thickness` is the depth of the posterior vessel border in each column. `density`, from 0 to 1, narrows the gaps.
 */
export function* sampleVessels(
  thickness: Float32Array,
  { width, scale }: Frame,
  density: number,
  random: SceneRandom,
): Generator<Vessel> {
  const maxThickness = thickness.reduce((a, b) => Math.max(a, b));
  const aspectRatio = random.sampleLogUniform(1.8, 4);
  const sizeVariation = random.sampleUniform(0.15, 0.35);
  // A vessel that runs along the scan plane has an elongated cross-section.
  const obliqueProbability = random.sampleUniform(0.03, 0.35);
  const hallerFraction = random.sampleUniform(0.28, 0.54) + 0.35 * Math.exp(-maxThickness / 110);
  const sattlerFraction = random.sampleUniform(0.27, 0.45);
  const meanGap = 0.05 + 1.3 * (1 - density) ** 2;

  /** `bottom` and `height` are fractions of the thickness. */
  function* sampleRow(bottom: number, height: number, isHaller: boolean): Generator<Vessel> {
    for (let left = -random.below(30); left < width;) {
      const localThickness = Math.max(MIN_DIAMETER_UM, thickness[clamp(Math.round(left), 0, width - 1)]!);
      const sampledDiameter = height * localThickness * Math.exp(sizeVariation * random.bell());
      const diameterUm = Math.min(0.9 * localThickness, clamp(sampledDiameter, MIN_DIAMETER_UM, MAX_DIAMETER_UM));
      const elongation = random.chance(obliqueProbability) ? random.uniform(1.5, 3) : Math.exp(0.25 * random.bell());
      const lengthUm = diameterUm * Math.max(1, aspectRatio * (100 / diameterUm) ** 0.12 * elongation);
      const radiusColumns = Math.max(random.uniform(1.3, 2), lengthUm / 2 / scale.x);
      const relativeRadius = diameterUm / 2 / localThickness;
      // Most of Haller's vessels touch the posterior border, so that the CSI can be inferred from them.
      const rise = isHaller ? 0.35 * height * random.next() ** 4 : 0.3 * height * random.bell();
      const shear = random.bell() * (isHaller ? 0.2 : 0.5);
      const relativeDepth = Math.min(1 - relativeRadius, bottom - relativeRadius - rise);
      yield { column: left + radiusColumns, radiusColumns, relativeDepth, relativeRadius, shear };
      const gapColumns = -Math.log(1 - random.next()) * meanGap * ((aspectRatio * diameterUm) / scale.x);
      left += 1.9 * radiusColumns + gapColumns;
    }
  }

  const hallerHeight = Math.min(hallerFraction, (0.8 * MAX_DIAMETER_UM) / maxThickness);
  yield* sampleRow(1, hallerHeight, true);
  for (let bottom = 1 - 0.75 * hallerHeight; bottom * maxThickness > 24;) {
    const height = Math.max(Math.min(sattlerFraction * bottom, 0.7 * hallerHeight), 23 / maxThickness);
    yield* sampleRow(bottom, height, false);
    bottom -= height * (1.35 - 0.5 * density);
  }
  // Smaller vessels between Haller's.
  yield* sampleRow(0.97, 0.45 * hallerHeight, true);
}
