import { VITREOUS, within } from '../choroid/labels.ts';
import type { AScan } from './a-scan.ts';
import { getRetinaThickness, type Anatomy } from './anatomy.ts';
import { smoothstep, SmoothNoise } from './noise.ts';
import type { SceneRandom } from './scene.ts';

/** Depth of the detached posterior hyaloid in each column. */
function sampleHyaloidDepths(anatomy: Anatomy, noise: SmoothNoise, random: SceneRandom): Float32Array {
  const { x, bm, fovea } = anatomy;
  const [gap, coarseVariation, fineVariationUm] = [
    random.sampleLogUniform(25, 700),
    random.sampleUniform(0.1, 0.6),
    random.sampleUniform(0, 9),
  ];
  const attachmentX = random.chance(0.5) ? (fovea?.x ?? 0) : Infinity;
  const meanRetinaThickness = getRetinaThickness(anatomy, 0) / 2 + getRetinaThickness(anatomy, x.length - 1) / 2;
  return x.map((xUm, column) => {
    const separation =
      gap *
      Math.max(0, 1 + coarseVariation * noise.sampleCurve(0, xUm / 1800)) *
      smoothstep(Math.abs(xUm - attachmentX) / 1500);
    return bm[column]! - meanRetinaThickness - separation + fineVariationUm * noise.sampleCurve(1, xUm / 110);
  });
}

/** The painter fills the whole column, so it must run first. `darkLevel` is just below the noise floor. */
export function createVitreousPainter(
  anatomy: Anatomy,
  darkLevel: number,
  random: SceneRandom,
): (aScan: AScan, column: number) => void {
  const noise = new SmoothNoise(random);
  const haze = random.chanceIfVaried(0.4) ? random.sampleUniform(1, 4) : 0;
  const hyaloid = random.chanceIfVaried(0.4) ? sampleHyaloidDepths(anatomy, noise, random) : undefined;
  const membrane = {
    level: random.sampleUniform(-28, -8),
    thickness: random.sampleUniform(5, 18),
    gel: random.sampleUniform(0, 6),
  };
  const floaters = Array.from({ length: random.chanceIfVaried(0.2) ? 1 + random.below(4) : 0 }, () => ({
    x: random.within(anatomy.x.at(-1)!),
    height: random.sampleUniform(400, 1100),
    radius: random.sampleLogUniform(15, 200),
    level: random.sampleUniform(-26, -10),
  }));

  return (aScan, column) => {
    const [xUm, bm] = [anatomy.x[column]!, anatomy.bm[column]!];
    aScan.levels.fill(darkLevel);
    aScan.labels.fill(within(VITREOUS));
    if (hyaloid) aScan.fillLevel(0, hyaloid[column]!, darkLevel + membrane.gel);
    if (haze > 0) {
      const values = aScan.sampleNoise(noise, xUm / 900, 220, 0, bm, bm);
      for (let index = aScan.height, end = aScan.getIndexAt(bm); index < end; index++)
        aScan.levels[index]! += haze * (0.5 + values[index - aScan.height]!);
    }
    if (hyaloid) {
      const level = Math.max(darkLevel, membrane.level + 4 * noise.sampleCurve(2, xUm / 700));
      aScan.fillLevel(hyaloid[column]!, hyaloid[column]! + membrane.thickness, level);
    }
    for (const { x, height, radius, level } of floaters) {
      const halfHeight = Math.min(radius, 55) * Math.sqrt(Math.max(0, 1 - ((xUm - x) / radius) ** 2));
      if (halfHeight > 0) aScan.fillLevel(bm - height - halfHeight, bm - height + halfHeight, level);
    }
  };
}
