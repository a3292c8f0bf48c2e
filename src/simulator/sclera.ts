import { SCLERA, within } from '../choroid/labels.ts';
import type { AScan } from './a-scan.ts';
import type { Anatomy } from './anatomy.ts';
import type { CsiSignal } from './choroid.ts';
import { gaussian, smoothstep, SmoothNoise } from './noise.ts';
import type { Frame } from './frame.ts';
import type { SceneRandom } from './scene.ts';

/** Paints one column from the CSI down. `lossDb` is the attenuation by the tissue above BM. */
type ScleraPainter = (aScan: AScan, column: number, lossDb: number, signal: CsiSignal) => void;

/** Scleral texture has faded out at this depth below the CSI. */
const TEXTURE_DEPTH_UM = 800;

/** Levels are in dB relative to a bright RPE. */
function sampleOptics(isHighlyMyopic: boolean, random: SceneRandom) {
  const hasOrbit = random.chanceIfVaried(isHighlyMyopic ? 0.75 : 0.3);
  return {
    /** Level of the sclera less that of the choroidal stroma. */
    stepDb: random.sampleUniform(-2, isHighlyMyopic ? 4.5 : 3.5),
    transitionUm: random.sampleLogUniform(8, 50),
    /** The innermost sclera is often a bright band. */
    innerBandDb: random.chance(0.5) ? random.sampleUniform(0, 3) : 0,
    innerBandUm: random.sampleUniform(20, 65),
    /** Loss in a pigmented lamina fusca, which makes the signal fall steeply below the last vessels. */
    pigmentLossDb: random.chanceIfVaried(isHighlyMyopic ? 0.2 : 0.45) ? random.sampleUniform(2, 10) : 0,
    pigmentLossUm: random.sampleLogUniform(30, 130),
    /** The level decays exponentially towards `asymptoteLevel`. */
    asymptoteLevel: random.sampleUniform(-53, -38),
    decayUm: random.sampleLogUniform(260, 1000),
    /** Collagen bundles, parallel to the CSI. */
    fibreDb: random.sampleLogUniform(0.1, 0.9),
    fibreLengthUm: random.sampleLogUniform(70, 400),
    fibreHeightUm: random.sampleLogUniform(18, 70),
    coarseTextureDb: random.sampleUniform(0, 1) * random.sampleUniform(0.3, isHighlyMyopic ? 4 : 2.2),
    coarseTextureUm: random.sampleLogUniform(50, 200),
    /** Vertical streaks, from uneven transmission through the choroid. */
    streakDb: random.sampleUniform(0.2, 1) * random.sampleUniform(0.3, 2),
    thicknessUm: isHighlyMyopic ? random.sampleLogUniform(110, 450) : random.sampleUniform(220, 650),
    thicknessVariation: random.sampleUniform(0.05, 0.3),
    /** Orbital tissue, whose edge and texture can be mistaken for a choroid. */
    orbitStepDb: hasOrbit ? random.sampleLogUniform(1.5, isHighlyMyopic ? 18 : 7) : 0,
    orbitTextureDb: random.sampleUniform(0.3, isHighlyMyopic ? 4.5 : 2.5),
    orbitTextureUm: random.sampleLogUniform(18, 90),
    orbitEdgeUm: random.sampleLogUniform(25, 160),
  };
}

/** A ciliary vessel that crosses the sclera obliquely. `slope` is in micrometres per micrometre. */
const samplePerforatingVessel = (halfSpanUm: number, random: SceneRandom) => ({
  x: random.within(halfSpanUm),
  slope: random.sampleSign() * random.sampleLogUniform(0.05, 1.2),
  radiusUm: random.sampleUniform(20, 65),
  contrastDb: random.sampleUniform(1.5, 7),
});

/** `suprachoroidUm` is the thickness of the dark suprachoroidal layer directly below the CSI, or 0. */
export function createScleraPainter(
  { x, bm, choroid, isHighlyMyopic }: Anatomy,
  { scale }: Frame,
  suprachoroidUm: number,
  random: SceneRandom,
): ScleraPainter {
  const optics = sampleOptics(isHighlyMyopic, random);
  const [fibreNoise, coarseNoise, orbitNoise] = [
    new SmoothNoise(random),
    new SmoothNoise(random),
    new SmoothNoise(random),
  ];
  const suprachoroidContrastDb = random.sampleUniform(1.5, 5);
  const vessel = random.chanceIfVaried(0.3) ? samplePerforatingVessel(x.at(-1)!, random) : undefined;
  const decayPerRow = Math.exp(-scale.y / optics.decayUm);
  const pigmentDecayPerRow = Math.exp(-scale.y / optics.pigmentLossUm);

  function paintInnerZone(aScan: AScan, column: number, csi: number, signal: CsiSignal): void {
    const { residualDb, contrastGain } = signal;
    const isPresent = suprachoroidUm > 0 && choroid[column]! > 0;
    const layerUm = isPresent
      ? suprachoroidUm * smoothstep(0.9 + 0.4 * orbitNoise.sampleCurve(1, x[column]! / 1600))
      : 0;
    const bandDb = contrastGain * optics.innerBandDb * (1 + 0.4 * orbitNoise.sampleCurve(2, x[column]! / 700));
    const zoneUm = Math.max(optics.transitionUm, layerUm + (bandDb === 0 ? 8 : 2.5 * optics.innerBandUm));
    for (let index = aScan.getIndexAt(csi), end = aScan.getIndexAt(csi + zoneUm); index < end; index++) {
      const depth = aScan.getDepthAt(index) - csi;
      const bandOffset = (depth - layerUm) / optics.innerBandUm;
      let change = bandDb * smoothstep(2 * bandOffset) * (1 - smoothstep(bandOffset / 2 - 0.25));
      change += (residualDb - contrastGain * optics.stepDb) * (1 - smoothstep(depth / optics.transitionUm));
      if (layerUm > 1 && depth < layerUm + 8)
        change -=
          contrastGain *
          suprachoroidContrastDb *
          Math.min(1, layerUm / 15) *
          smoothstep(0.3 + depth / 10) *
          smoothstep(0.5 + (layerUm - depth) / 16);
      aScan.levels[index]! += change;
    }
  }

  function paintOrbit(aScan: AScan, column: number, csi: number): void {
    const thicknessFactor = Math.exp(optics.thicknessVariation * orbitNoise.sampleCurve(0, x[column]! / 1100));
    const top = csi + optics.thicknessUm * thicknessFactor;
    const first = aScan.getIndexAt(top);
    const noise = aScan.sampleNoise(
      orbitNoise,
      x[column]! / (2.5 * optics.orbitTextureUm),
      optics.orbitTextureUm,
      top,
      Infinity,
    );
    for (let index = first; index < aScan.levels.length; index++) {
      const depth = aScan.getDepthAt(index) - top;
      const texture = optics.orbitTextureDb * noise[index - first]!;
      aScan.levels[index]! += smoothstep(depth / optics.orbitEdgeUm) * (texture - optics.orbitStepDb);
    }
  }

  function paintVessel(aScan: AScan, column: number, csi: number): void {
    if (!vessel) return;
    const centre = csi + (x[column]! - vessel.x) * vessel.slope;
    const end = aScan.getIndexAt(centre + 2 * vessel.radiusUm);
    for (let index = aScan.getIndexAt(Math.max(csi, centre - 2 * vessel.radiusUm)); index < end; index++)
      aScan.levels[index]! -= vessel.contrastDb * gaussian((aScan.getDepthAt(index) - centre) / vessel.radiusUm);
  }

  return (aScan, column, lossDb, signal) => {
    const { levels, rowUm } = aScan;
    const { fibreDb, fibreHeightUm, coarseTextureDb, coarseTextureUm } = optics;
    const xUm = x[column]!;
    const csi = bm[column]! + choroid[column]!;
    // A thick choroid scatters enough to smooth out the streaks.
    const streakDb =
      (optics.streakDb * (fibreNoise.sampleCurve(0, xUm / 37) + fibreNoise.sampleCurve(1, xUm / 170))) /
      (0.7 + choroid[column]! / 250);
    const baseLevel = optics.asymptoteLevel - lossDb - optics.pigmentLossDb;
    const first = aScan.getIndexAt(csi);
    let depth = aScan.getDepthAt(first) - csi;
    let excessDb =
      (signal.stromaLevel + signal.contrastGain * optics.stepDb - optics.asymptoteLevel) *
      Math.exp(-depth / optics.decayUm);
    const textureBottom = csi + TEXTURE_DEPTH_UM;
    const fibres = aScan.sampleNoise(fibreNoise, xUm / optics.fibreLengthUm, fibreHeightUm, csi, textureBottom);
    const coarse = aScan.sampleNoise(coarseNoise, xUm / (3.5 * coarseTextureUm), coarseTextureUm, csi, textureBottom);
    let pigmentDb = optics.pigmentLossDb * Math.exp(-depth / optics.pigmentLossUm);
    for (let index = first; index < levels.length; index++) {
      levels[index] = baseLevel + excessDb + pigmentDb;
      excessDb *= decayPerRow;
      pigmentDb *= pigmentDecayPerRow;
    }
    for (let row = 0, count = aScan.getIndexAt(textureBottom) - first; row < count; row++, depth += rowUm) {
      const gain = depth < 90 ? depth / 90 : depth < 300 ? 1 : (TEXTURE_DEPTH_UM - depth) / (TEXTURE_DEPTH_UM - 300);
      levels[first + row]! += gain * (streakDb + fibreDb * fibres[row]! + coarseTextureDb * coarse[row]!);
    }
    paintInnerZone(aScan, column, csi, signal);
    if (optics.orbitStepDb > 0) paintOrbit(aScan, column, csi);
    paintVessel(aScan, column, csi);
    aScan.fillLabel(csi, Infinity, within(SCLERA));
  };
}
