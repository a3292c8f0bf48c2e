import { RETINA, SCLERA, within } from '../choroid/labels.ts';
import type { AScan } from './a-scan.ts';
import { LAYER_NAMES, getLayerRange, getRetinaThickness, type Anatomy } from './anatomy.ts';
import { gaussian, smoothstep, SmoothNoise } from './noise.ts';
import type { SceneRandom } from './scene.ts';

/**
 * Thickness of the disc surface that is labelled retina, so that the ILM is continuous. Deeper tissue is retina or
 * sclera.
 */
const DISC_SURFACE_UM = 120;

const DISORDERED_LEVEL = -16;
const NON_NEURAL_LAYERS = new Set(getLayerRange('fluid', 'bruch'));

/** Paints one column. Returns the ILM depth and the attenuation by retinal vessels, in dB. */
type Painter = (aScan: AScan, column: number) => { ilm: number; shadow: number };

/**
 * For each column: the chord through a retinal vessel as a fraction of its diameter, its radius, and its shadow in dB.
 */
function sampleVesselShadows({ x, pattern }: Anatomy, random: SceneRandom) {
  const [chordFraction, size, shadow] = [0, 1, 2].map(() => new Float32Array(x.length)) as [
    Float32Array,
    Float32Array,
    Float32Array,
  ];
  const hasLargeVessels = pattern === 'circle' || random.chanceIfVaried(0.3);
  const count = Math.round(((x.at(-1)! - x[0]!) / 1000) * random.sampleUniform(0, hasLargeVessels ? 2 : 0.9));
  for (let vessel = 0; vessel < count; vessel++) {
    const [centre, radius] = [random.within(x.at(-1)!), random.logUniform(10, hasLargeVessels ? 85 : 35)];
    const darkness = random.sampleUniform(2, 6) + radius * random.sampleUniform(0.02, 0.13);
    x.forEach((xUm, column) => {
      const chord = Math.sqrt(Math.max(0, 1 - ((xUm - centre) / radius) ** 2));
      if (chord <= chordFraction[column]!) return;
      [chordFraction[column], size[column], shadow[column]] = [chord, radius, darkness * chord];
    });
  }
  return { chordFraction, size, shadow };
}

function createDiscPainter({ x, discSurface, bm, layers }: Anatomy, random: SceneRandom): Painter {
  const [streaks, texture] = [new SmoothNoise(random), new SmoothNoise(random)];
  const [dimming, attenuationRate] = [random.sampleUniform(-8, -1), random.sampleLogUniform(0.009, 0.045)];
  const lamina = { depth: random.sampleUniform(100, 550), gain: random.sampleUniform(0, 10) };
  const [streakiness, mottling] = [random.sampleUniform(1, 4.5), random.sampleUniform(0.5, 2.5)];
  const [textureWidth, textureHeight] = [random.sampleLogUniform(35, 150), random.sampleLogUniform(40, 300)];
  return (aScan, column) => {
    const ilm = discSurface[column]!;
    const streak =
      streakiness * (streaks.sampleCurve(0, x[column]! / 110) + 0.6 * streaks.sampleCurve(1, x[column]! / 35));
    const getEdgeProximity = (step: number) =>
      [2, 5, 9, 14].filter((distance) => Number.isNaN(discSurface[column + step * distance])).length / 4;
    const level =
      layers.nerveFibres.level[column]! + dimming * (1 - Math.max(getEdgeProximity(-1), getEdgeProximity(1)));
    const laminaTop = Math.max(ilm, bm[column]! + lamina.depth);
    const first = aScan.getIndexAt(ilm);
    const noise = aScan.sampleNoise(texture, x[column]! / textureWidth, textureHeight, ilm, Infinity, 0);
    for (let index = first; index < aScan.levels.length; index++) {
      const depth = aScan.getDepthAt(index);
      const below = depth - ilm;
      const laminaGain =
        lamina.gain * smoothstep((depth - laminaTop) / 60 + 0.5) * (1 - smoothstep((depth - laminaTop) / 600));
      aScan.levels[index] =
        level -
        attenuationRate * below +
        streak * Math.min(1, below / 200) +
        mottling * noise[index - first]! +
        laminaGain;
    }
    aScan.fillLabel(ilm, Infinity, within(RETINA | SCLERA));
    aScan.fillLabel(ilm, ilm + DISC_SURFACE_UM, within(RETINA));
    return { ilm, shadow: 0 };
  };
}

export function createRetinaPainter(anatomy: Anatomy, darkLevel: number, random: SceneRandom): Painter {
  const { x, bm, cysts, disorder, discSurface } = anatomy;
  const layers = LAYER_NAMES.map((name) => ({ name, ...anatomy.layers[name] }));
  const [fineNoise, coarseNoise, cystNoise] = [
    new SmoothNoise(random),
    new SmoothNoise(random),
    new SmoothNoise(random),
  ];
  const vessels = sampleVesselShadows(anatomy, random);
  const paintDisc = createDiscPainter(anatomy, random);
  const [fineNoiseDb, fineNoiseUm] = [random.sampleUniform(0.2, 1.4), random.sampleLogUniform(14, 45)];
  const cyst = {
    width: random.sampleLogUniform(35, 220),
    height: random.sampleLogUniform(70, 220),
    bias: random.sampleUniform(-0.2, 1.2),
  };
  const [fociThreshold, vesselLevel] = [
    random.chanceIfVaried(0.15) ? random.sampleUniform(1.7, 2.4) : Infinity,
    random.sampleUniform(-12, -1),
  ];
  const [depositAttenuationRate, depositTextureDb] = [random.sampleUniform(0, 0.06), random.sampleUniform(0, 2)];
  const epitheliumTailRate = random.sampleLogUniform(0.25, 1.2);
  const [maxSpecularDb, attenuationRate] = [random.sampleUniform(0, 7), random.sampleUniform(0.005, 0.03)];

  /** Adds attenuation, horizontal lamellae and the multiple-scattering tail of the RPE to a deposit. */
  function textureDeposit(aScan: AScan, column: number, top: number, bottom: number): void {
    const tailLevel = anatomy.layers.epithelium.level[column]! - 4;
    const first = aScan.getIndexAt(top);
    const lamellae = aScan.sampleNoise(coarseNoise, x[column]! / 350, 16, top, bottom, (top + bottom) / 2);
    for (let index = first, end = aScan.getIndexAt(bottom); index < end; index++) {
      const depth = aScan.getDepthAt(index) - top;
      const lamellaDb = depositTextureDb * lamellae[index - first]!;
      const level = aScan.levels[index]! - depositAttenuationRate * depth + lamellaDb;
      aScan.levels[index] = Math.max(level, tailLevel - epitheliumTailRate * depth);
    }
  }

  function paintCysts(aScan: AScan, column: number, top: number, bottom: number): void {
    const [amount, first] = [cysts[column]!, aScan.getIndexAt(top)];
    const noise = aScan.sampleNoise(
      cystNoise,
      x[column]! / cyst.width,
      cyst.height,
      top,
      bottom,
      top * (1 - cyst.height / 4000),
    );
    for (let index = first, end = aScan.getIndexAt(bottom); index < end; index++) {
      const depth = aScan.getDepthAt(index);
      const wall = 2.2 * ((2 * (depth - top)) / (bottom - top) - 1) ** 4 + 3 * (1 - amount) ** 2;
      const cystWeight = smoothstep(4 * (noise[index - first]! + cyst.bias - wall));
      aScan.levels[index]! += 3 * amount * (1 - cystWeight) + (darkLevel - aScan.levels[index]!) * cystWeight;
    }
  }

  return (aScan, column) => {
    if (!Number.isNaN(discSurface[column])) return paintDisc(aScan, column);
    const [xUm, bmDepth, columnDisorder] = [x[column]!, bm[column]!, disorder[column]!];
    const ilm = bmDepth - getRetinaThickness(anatomy, column);
    let top = ilm;
    for (const { name, thickness, level } of layers) {
      if (thickness[column] === 0) continue;
      const bottom = top + thickness[column]!;
      const isNeural = !NON_NEURAL_LAYERS.has(name);
      // Each layer extends 2 rows past its lower edge, so that the next layer blends with it in the shared row.
      aScan.fillLevel(
        top,
        bottom + 2 * aScan.rowUm,
        level[column]! + (isNeural ? columnDisorder * (DISORDERED_LEVEL - level[column]!) : 0),
      );
      if (name === 'deposit') textureDeposit(aScan, column, top, bottom);
      if (cysts[column]! > 0.1 && name.endsWith('Nuclear')) paintCysts(aScan, column, top, bottom);
      top = bottom;
    }

    const chord = vessels.chordFraction[column]! * vessels.size[column]!;
    const vesselDepth = ilm + 15 + 0.8 * vessels.size[column]!;
    const hasVessel = chord > 0 && bmDepth - ilm > 150 + vessels.size[column]!;
    const shadow = hasVessel ? vessels.shadow[column]! : 0;
    if (hasVessel) aScan.fillLevel(vesselDepth - 0.8 * chord, vesselDepth + 0.8 * chord, vesselLevel);
    const [fibres, bundle] = [
      anatomy.layers.nerveFibres.thickness[column]!,
      fineNoiseDb * fineNoise.sampleCurve(1, xUm / 50),
    ];
    const specularDb = maxSpecularDb * Math.max(0, fineNoise.sampleCurve(0, xUm / 600));

    const first = aScan.getIndexAt(ilm);
    const fine = aScan.sampleNoise(fineNoise, xUm / fineNoiseUm, 9, ilm, bmDepth, bmDepth);
    const coarse = aScan.sampleNoise(coarseNoise, xUm / 70, 30, ilm, bmDepth, bmDepth);
    for (let index = first, end = aScan.getIndexAt(bmDepth); index < end; index++) {
      const depth = aScan.getDepthAt(index);
      const coarseValue = coarse[index - first]!;
      let change = fineNoiseDb * fine[index - first]! + (0.3 + 2.2 * columnDisorder) * coarseValue;
      // A thick nerve fibre layer shows bundles and attenuates the signal.
      if (depth - ilm < fibres) change += Math.min(1, fibres / 120) * (bundle - attenuationRate * (depth - ilm));
      if (coarseValue > fociThreshold) change += 10;
      if (depth - ilm < 20) change += specularDb * gaussian((depth - ilm) / 9);
      if (shadow > 0) change -= shadow * smoothstep((depth - vesselDepth) / 90);
      aScan.levels[index]! += change;
    }
    aScan.fillLabel(ilm, bmDepth, within(RETINA));
    return { ilm, shadow };
  };
}
