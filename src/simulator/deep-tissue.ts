import type { AScan } from './a-scan.ts';
import type { Anatomy } from './anatomy.ts';
import { createChoroidPainter } from './choroid.ts';
import type { Frame } from './frame.ts';
import type { SceneRandom } from './scene.ts';
import { createScleraPainter } from './sclera.ts';

/** Paints one column from BM down. `shadowDb` is the attenuation by retinal vessels. */
type DeepTissuePainter = (aScan: AScan, column: number, shadowDb: number) => void;

/**
 * The labelled CSI is the outer border of the choroidal stroma: the inner border of the suprachoroidal layer where
 * there is one, and the inner border of the sclera elsewhere. It is 3 to 32 um below the posterior vessel border.
 */
export function createDeepTissuePainter(anatomy: Anatomy, frame: Frame, random: SceneRandom): DeepTissuePainter {
  const suprachoroidUm = random.chanceIfVaried(0.2) ? random.sampleUniform(15, 50) : 0;
  const stromaUm = suprachoroidUm > 0 ? random.sampleUniform(12, 32) : random.sampleUniform(3, 18);
  const paintChoroid = createChoroidPainter(anatomy, frame, stromaUm, random);
  const paintSclera = createScleraPainter(anatomy, frame, suprachoroidUm, random);
  // Multiple scattering fills in part of a narrow shadow.
  const shadowGain = random.sampleUniform(0.35, 0.9);
  return (aScan, column, shadowDb) => {
    const lossDb = shadowGain * shadowDb + anatomy.attenuationDb[column]!;
    paintSclera(aScan, column, lossDb, paintChoroid(aScan, column, lossDb));
  };
}
