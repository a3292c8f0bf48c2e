import { CHOROID, VESSEL, within } from '../choroid/labels.ts';
import type { AScan } from './a-scan.ts';
import type { Anatomy } from './anatomy.ts';
import { computeLumenDarkness } from './lumen-darkness.ts';
import { sampleLumens } from './lumens.ts';
import { gaussian, SmoothNoise } from './noise.ts';
import type { Frame } from './frame.ts';
import type { SceneRandom } from './scene.ts';

const [STROMA, LUMEN] = [within(CHOROID), within(CHOROID) | VESSEL];

/** The choriocapillaris is not resolved into vessels. It is labelled lumen, as a band of this thickness below BM. */
const CHORIOCAPILLARIS_UM = 12;

/** The signal in the last row of the choroid, in dB. The sclera continues from it. */
export interface CsiSignal {
  stromaLevel: number;
  /** Lumen darkness and texture, which fade out below the CSI. */
  residualDb: number;
  /** Fraction of the contrast at BM that multiple scattering leaves at this depth. */
  contrastGain: number;
}

/** Paints one column from BM to the CSI. `lossDb` is the attenuation by the tissue above BM. */
type ChoroidPainter = (aScan: AScan, column: number, lossDb: number) => CsiSignal;

/** Levels are in dB relative to a bright RPE. */
function sampleOptics({ isSweptSource, isLowSignal }: Frame, isHighlyMyopic: boolean, random: SceneRandom) {
  // From 0 to 1. Melanin attenuates 850 nm much more than 1050 nm.
  let pigmentation = isSweptSource || isHighlyMyopic ? 0.5 * random.next() ** 2 : random.next() ** 0.6;
  if (!random.isVaried) pigmentation = 0.2;
  if (isLowSignal) pigmentation = 0.25 + 0.6 * pigmentation;
  return {
    topLevel: (isSweptSource ? random.sampleUniform(-7, 0) : random.sampleUniform(-10, -5)) - 4 * pigmentation,
    /** Stroma loses `attenuationDb * ln(1 + depth / attenuationUm)`: multiple scattering slows the decay. */
    attenuationDb: (isSweptSource ? random.sampleUniform(0.5, 4) : random.sampleUniform(2, 5)) + 8 * pigmentation,
    attenuationUm: random.sampleUniform(40, 90),
    /** Additional attenuation, in dB per micrometre. */
    attenuationRate: pigmentation * random.sampleUniform(0, 0.016),
    lumenContrastDb: random.sampleUniform(7, 13) - 3 * pigmentation,
    /** Depth at which multiple scattering has halved the lumen contrast. */
    contrastHalfDepthUm: random.sampleLogUniform(400, 2000) * (1 - 0.65 * pigmentation),
    /** Decay length of the multiply scattered signal from the stroma above a lumen. */
    lumenTailUm: random.sampleLogUniform(1, 5),
    /** Attenuation of blood less that of stroma, in dB per micrometre. */
    lumenAttenuationRate: random.sampleUniform(-0.012, 0.008),
    /** The same tail below the RPE. */
    epitheliumTailDb: random.sampleUniform(0, 3) + 5 * pigmentation,
    epitheliumTailUm: random.sampleUniform(5, 12),
    capillaryContrastDb: random.sampleUniform(0, 4),
    /** Bright granules in the inner stroma. */
    fineTextureDb: random.sampleUniform(0.7, 2.1),
    fineTextureUm: random.sampleLogUniform(11, 22),
    /** Uneven pigment density. */
    coarseTextureDb: random.sampleUniform(0.3, 1.1),
    coarseTextureUm: random.sampleLogUniform(35, 110),
  };
}

/** `stromaUm` is the thickness of the stroma between the deepest vessels and the CSI. */
export function createChoroidPainter(
  anatomy: Anatomy,
  frame: Frame,
  stromaUm: number,
  random: SceneRandom,
): ChoroidPainter {
  const { x, bm, choroid, layers } = anatomy;
  const lumens = sampleLumens(anatomy, frame, stromaUm, random);
  const { rowCount, distances } = lumens;
  const darknessMap = computeLumenDarkness(lumens, frame, random);
  const optics = sampleOptics(frame, anatomy.isHighlyMyopic, random);
  const [coarseNoise, fineNoise] = [new SmoothNoise(random), new SmoothNoise(random)];
  const rowUm = frame.scale.y;
  const tailWeight = 1 - Math.exp(-rowUm / optics.lumenTailUm);
  const tabulateByDepth = (getValue: (depth: number) => number) =>
    Float32Array.from({ length: rowCount }, (_, row) => getValue((row + 0.5) * rowUm));
  const stromaLevels = tabulateByDepth(
    (depth) =>
      optics.topLevel -
      optics.attenuationDb * Math.log1p(depth / optics.attenuationUm) -
      optics.attenuationRate * depth -
      optics.capillaryContrastDb * gaussian((depth - 10) / 9),
  );
  const epitheliumTails = tabulateByDepth(
    (depth) => optics.epitheliumTailDb * Math.exp(-depth / optics.epitheliumTailUm),
  );
  const contrasts = tabulateByDepth((depth) => optics.lumenContrastDb / (1 + depth / optics.contrastHalfDepthUm));
  const fineAmplitudes = tabulateByDepth(
    (depth) => (optics.fineTextureDb * Math.min(1, 0.3 + depth / 25)) / (1 + (depth / 130) ** 2),
  );

  return (aScan, column, lossDb) => {
    const { levels, labels } = aScan;
    const [top, thickness] = [bm[column]!, choroid[column]!];
    const first = aScan.getIndexAt(top);
    const capillaryUm = Math.min(CHORIOCAPILLARIS_UM, 0.15 * thickness);
    // There is no tail where the RPE is detached or atrophic.
    const tailGain =
      Math.min(1, layers.epithelium.thickness[column]! / 10) / (1 + layers.deposit.thickness[column]! / 10);
    const { coarseTextureUm, fineTextureUm } = optics;
    const coarse = aScan.sampleNoise(
      coarseNoise,
      x[column]! / (2.5 * coarseTextureUm),
      coarseTextureUm,
      top,
      top + thickness,
    );
    const fine = aScan.sampleNoise(fineNoise, x[column]! / (2.2 * fineTextureUm), fineTextureUm, top, top + thickness);
    let darkness = 0;
    let lumenLossDb = 0;
    let residualDb = 0;
    let depth = aScan.getDepthAt(first) - top;
    let row = Math.max(0, Math.floor(depth / rowUm));
    for (let index = first, end = aScan.getIndexAt(top + thickness); index < end; index++, row++, depth += rowUm) {
      darkness += (darknessMap[column * rowCount + row]! - darkness) * tailWeight;
      lumenLossDb += darkness * optics.lumenAttenuationRate * rowUm;
      const coarseValue = Math.min(1, depth / 40) * coarse[index - first]!;
      residualDb =
        optics.coarseTextureDb * coarseValue +
        fineAmplitudes[row]! * (1 - 0.45 * darkness) * fine[index - first]! -
        darkness * contrasts[row]! * (1 - 0.12 * coarseValue);
      const level = stromaLevels[row]! + tailGain * epitheliumTails[row]! + residualDb - lossDb - lumenLossDb;
      // The first row partly overlaps BM.
      levels[index] = index > first ? level : level + (levels[index]! - level) * Math.max(0, 0.5 - depth / rowUm);
      labels[index] = depth < capillaryUm || distances[column * rowCount + row]! > 0 ? LUMEN : STROMA;
    }
    const csiRow = Math.floor(thickness / rowUm);
    return {
      stromaLevel: stromaLevels[csiRow]! - lumenLossDb,
      residualDb,
      contrastGain: contrasts[csiRow]! / optics.lumenContrastDb,
    };
  };
}
