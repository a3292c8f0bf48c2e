import type { Anatomy } from './anatomy.ts';
import { SmoothNoise } from './noise.ts';
import type { Frame } from './frame.ts';
import type { SceneRandom } from './scene.ts';
import { sampleVessels, type Vessel } from './vessels.ts';

/** The choroid flattened along BM, column-major with `rowCount` values per column. */
export interface Lumens {
  rowCount: number;
  /** Approximate vertical distance to the nearest lumen edge, in micrometres; positive inside a lumen. */
  distances: Float32Array;
}

/** Distances are clamped at this many micrometres outside a lumen. */
const MAX_DISTANCE_UM = 16;

/** The largest and the second largest signed distance at each pixel. They are equal midway between two vessels. */
interface DistanceFields extends Lumens {
  secondDistances: Float32Array;
}

/** Adds `vessel` to `fields`, unless its centre is inside an earlier vessel. */
function rasterizeVessel(vessel: Vessel, thickness: Float32Array, rowUm: number, fields: DistanceFields): void {
  const { rowCount, distances, secondDistances } = fields;
  const { column: centreColumn, radiusColumns, relativeDepth, relativeRadius, shear } = vessel;
  const nearestColumn = Math.max(0, Math.min(thickness.length - 1, Math.round(centreColumn)));
  const centreThickness = thickness[nearestColumn]!;
  const centreRow = Math.floor((relativeDepth * centreThickness) / rowUm);
  if (centreRow < 0 || distances[nearestColumn * rowCount + centreRow]! > -2) return;

  const extent = radiusColumns * Math.min(2, 1 + MAX_DISTANCE_UM / (relativeRadius * centreThickness));
  const lastColumn = Math.min(thickness.length - 1, centreColumn + extent);
  for (let column = Math.max(0, Math.ceil(centreColumn - extent)); column <= lastColumn; column++) {
    const u = (column - centreColumn) / radiusColumns;
    const radiusUm = Math.max(1, relativeRadius * thickness[column]!);
    const centreUm = relativeDepth * thickness[column]! + shear * u * radiusUm;
    const offsetSquared = (u * radiusUm) ** 2;
    const halfHeight = Math.sqrt(Math.max(0, (radiusUm + MAX_DISTANCE_UM) ** 2 - offsetSquared));
    const endRow = Math.min(rowCount, Math.round((centreUm + halfHeight) / rowUm));
    for (let row = Math.max(0, Math.round((centreUm - halfHeight) / rowUm)); row < endRow; row++) {
      const verticalOffset = (row + 0.5) * rowUm - centreUm;
      const distance = radiusUm - Math.sqrt(offsetSquared + verticalOffset * verticalOffset);
      const index = column * rowCount + row;
      if (distance > distances[index]!) {
        secondDistances[index] = distances[index]!;
        distances[index] = distance;
      } else if (distance > secondDistances[index]!) {
        secondDistances[index] = distance;
      }
    }
  }
}

/**
 * Samples the lumens of Sattler's and Haller's layers, which end `stromaUm` above the CSI. Their density varies
 * between scans, so that a constant cannot predict the CVI.
 */
export function sampleLumens({ choroid, x }: Anatomy, frame: Frame, stromaUm: number, random: SceneRandom): Lumens {
  const rowUm = frame.scale.y;
  const maxThickness = choroid.reduce((a, b) => Math.max(a, b));
  const rowCount = Math.ceil(maxThickness / rowUm) + 2;
  const createField = () => new Float32Array(rowCount * frame.width).fill(-MAX_DISTANCE_UM);
  const fields = { rowCount, distances: createField(), secondDistances: createField() };
  const vesselBorder = choroid.map((thickness) => thickness - Math.min(stromaUm, 0.15 * thickness));
  // A thick choroid is thick because its vessels are dilated.
  const density = random.sampleUniform(Math.min(0.3, maxThickness / 1800 - 0.12), 1);
  for (const vessel of sampleVessels(vesselBorder, frame, density, random))
    rasterizeVessel(vessel, vesselBorder, rowUm, fields);

  const { distances, secondDistances } = fields;
  const [coarseNoise, fineNoise] = [new SmoothNoise(random), new SmoothNoise(random)];
  const coarseUm = Math.max(25, maxThickness * random.sampleUniform(0.12, 0.22));
  const coarseAmplitudeUm = coarseUm * random.sampleUniform(0.06, 0.2);
  const [fineUm, fineAmplitudeUm] = [random.sampleUniform(18, 28), random.sampleUniform(1.5, 5)];
  const wallUm = (1.4 - density) * random.sampleUniform(3, 9) * (0.6 + maxThickness / 600);
  const dilationUm = 6.5 * (density - 0.62);
  // The stroma between the choriocapillaris and Sattler's layer ends at this depth.
  const sattlerTopUm = Math.min(0.2 * maxThickness, random.sampleUniform(10, 24));
  for (let column = 0; column < frame.width; column++) {
    const [thickness, border] = [choroid[column]!, vesselBorder[column]!];
    const count = Math.ceil(thickness / rowUm) + 1;
    const coarse = coarseNoise.sampleColumn(x[column]! / (2.2 * coarseUm), 0, rowUm / coarseUm, count);
    const fine = fineNoise.sampleColumn(x[column]! / (2.6 * fineUm), 0, rowUm / fineUm, count);
    for (let row = 0, index = column * rowCount; row < count; row++, index++) {
      const depth = (row + 0.5) * rowUm;
      const coarseValue = coarse[row]!;
      // The wall between two vessels varies in thickness, and is absent where they join.
      const wallDistance = 0.5 * (distances[index]! - secondDistances[index]!) - wallUm * (0.5 - 0.4 * coarseValue);
      const irregularity =
        coarseAmplitudeUm * Math.min(1, depth / (2 * coarseUm)) * coarseValue + fineAmplitudeUm * fine[row]!;
      const distance = Math.min(distances[index]! + dilationUm, wallDistance) + irregularity;
      distances[index] = Math.min(distance, depth - sattlerTopUm, border + 2 - depth);
    }
  }
  return { rowCount, distances };
}
