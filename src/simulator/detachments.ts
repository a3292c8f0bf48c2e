// Lesions that separate the RPE from BM. BM itself keeps its smooth course.
import { getLayerRange, scaleLayers, type Anatomy } from './anatomy.ts';
import { dimPhotoreceptors, evaluateDome, type AddLesion } from './lesion.ts';
import { smoothstep } from './noise.ts';

/** The retina follows only the part of the RPE's shape that is wider than about twice this. */
const SMOOTHING_RADIUS_UM = 250;

const OUTER_RETINA = getLayerRange('outerNuclear', 'gap');

/** The material between a detached RPE and BM. Levels are in dB relative to a bright RPE. */
interface Deposit {
  level: number;
  attenuationDbPerUm: number;
  /** Without the RPE on it, BM is often no brighter than the tissue on either side. */
  bruchLevel: number;
}

/** Raises the RPE to `height` micrometres above BM and compresses the outer retina. */
function elevateEpithelium(anatomy: Anatomy, column: number, height: number, material: Deposit): void {
  const { deposit, bruch } = anatomy.layers;
  if (height <= deposit.thickness[column]!) return;
  const addedHeight = height - deposit.thickness[column]!;
  const lossDb = Math.min(13, addedHeight * material.attenuationDbPerUm);
  deposit.thickness[column] = height;
  deposit.level[column] = material.level;
  bruch.level[column]! += smoothstep(addedHeight / 25) * (material.bruchLevel - lossDb - bruch.level[column]!);
  anatomy.attenuationDb[column]! += lossDb;
  scaleLayers(anatomy, column, OUTER_RETINA, 1 - 0.45 * smoothstep(addedHeight / 90));
  dimPhotoreceptors(anatomy, column, 0.7 * smoothstep(addedHeight / 70));
}

export const addDrusen: AddLesion = (anatomy, centre, random) => {
  const [spread, maxHeight] = [random.sampleUniform(600, 3500), random.sampleLogUniform(25, 140)];
  const [level, bruchLevel] = [random.sampleUniform(-19, -7), random.sampleUniform(-14, -5)];
  for (let count = 2 + random.below(16); count > 0; count--) {
    const [drusenX, height] = [centre + random.within(spread), maxHeight * random.sampleUniform(0.25, 1)];
    const radius = height * random.sampleUniform(1.3, 5);
    const deposit = { level, bruchLevel, attenuationDbPerUm: random.sampleUniform(-0.02, 0.03) };
    anatomy.x.forEach((x, column) => {
      const offset = (x - drusenX) / radius;
      if (Math.abs(offset) < 1) elevateEpithelium(anatomy, column, height * evaluateDome(offset, 1.2), deposit);
    });
  }
};

/** One to three smooth domes of fluid or drusenoid material. */
export const addSerousDetachment: AddLesion = (anatomy, centre, random) => {
  const deposit = {
    level: random.sampleUniform(-36, -10),
    attenuationDbPerUm: random.sampleUniform(-0.005, 0.035),
    bruchLevel: random.sampleUniform(-20, -7),
  };
  for (let count = 1 + random.below(3), domeX = centre; count > 0; count--) {
    const [radius, power] = [random.sampleLogUniform(250, 1800), random.sampleUniform(0.6, 1.8)];
    const height = Math.min(520, radius * random.sampleUniform(0.1, 0.45));
    anatomy.x.forEach((x, column) =>
      elevateEpithelium(anatomy, column, height * evaluateDome((x - domeX) / radius, power), deposit),
    );
    domeX = centre + random.within(1600);
  }
};

/** A corrugated RPE over tissue of low to medium reflectance, sometimes with a dark cleft directly above BM. */
export const addFibrovascularDetachment: AddLesion = (anatomy, centre, random, noise) => {
  const [radius, height] = [random.sampleUniform(600, 2800), random.sampleLogUniform(35, 320)];
  const [level, bruchLevel] = [random.sampleUniform(-22, -8), random.sampleUniform(-17, -7)];
  const [attenuationDbPerUm, power] = [random.sampleUniform(-0.015, 0.04), random.sampleUniform(0.4, 1.3)];
  const [lobeAmplitude, lobeUm] = [random.sampleUniform(0.1, 0.45), random.sampleUniform(350, 900)];
  const [corrugationUm, corrugationPeriodUm] = [random.sampleUniform(2, 20), random.sampleUniform(70, 200)];
  const cleftFraction = random.chance(0.3) ? random.sampleUniform(0.15, 0.5) : 0;
  const { deposit, cleft, epithelium } = anatomy.layers;
  anatomy.x.forEach((x, column) => {
    const envelope = evaluateDome((x - centre) / radius, power);
    if (envelope === 0) return;
    const elevation =
      height * envelope * Math.max(0.1, 1 + lobeAmplitude * noise.sampleCurve(10, x / lobeUm)) +
      corrugationUm * smoothstep(2 * envelope) * noise.sampleCurve(11, x / corrugationPeriodUm);
    elevateEpithelium(anatomy, column, elevation, {
      level: level + 2 * noise.sampleCurve(12, x / 300),
      attenuationDbPerUm,
      bruchLevel: bruchLevel + 2 * noise.sampleCurve(13, x / 500),
    });
    cleft.thickness[column] =
      cleftFraction * deposit.thickness[column]! * evaluateDome((x - centre) / (0.6 * radius), 1);
    deposit.thickness[column]! -= cleft.thickness[column]!;
    epithelium.level[column]! += envelope * (1.5 * noise.sampleCurve(14, x / 110) - 1);
    anatomy.disorder[column] = Math.max(anatomy.disorder[column]!, 0.5 * envelope);
    anatomy.attenuationDb[column]! += 1.5 * envelope * noise.sampleCurve(15, x / 110);
  });
};

/** Bright neovascular or fibrotic tissue, in which the RPE may be indistinguishable. */
export const addNeovascularMembrane: AddLesion = (anatomy, centre, random, noise) => {
  const [radius, height] = [random.sampleUniform(500, 3000), random.sampleLogUniform(45, 340)];
  const [level, attenuationDbPerUm] = [random.sampleUniform(-14, 0), random.sampleUniform(-0.03, 0.05)];
  const [roughness, isFibrotic] = [random.sampleUniform(0.1, 0.35), random.chance(0.5)];
  const bruchLevel = level + random.sampleUniform(-5, 4);
  anatomy.x.forEach((x, column) => {
    const envelope = evaluateDome((x - centre) / radius, 0.5);
    if (envelope === 0) return;
    const heightFactor = 1 + roughness * (noise.sampleCurve(1, x / 420) + 0.35 * noise.sampleCurve(2, x / 70));
    elevateEpithelium(anatomy, column, height * envelope * Math.max(0.15, heightFactor), {
      level: level + 2 * noise.sampleCurve(3, x / 250),
      attenuationDbPerUm,
      bruchLevel,
    });
    if (isFibrotic)
      anatomy.layers.epithelium.level[column]! += smoothstep(2 * envelope) * (level + 2 * noise.sampleCurve(4, x / 90));
    anatomy.disorder[column] = Math.max(anatomy.disorder[column]!, envelope);
    anatomy.attenuationDb[column]! += 1.5 * envelope * noise.sampleCurve(5, x / 70);
  });
};

/** Lets the outer nuclear layer absorb the narrow peaks and valleys of a detached RPE, so that the ILM stays smooth. */
export function smoothRetinalSurface({ x, layers: { deposit, cleft, outerNuclear } }: Anatomy): void {
  const elevations = deposit.thickness.map((thickness, column) => thickness + cleft.thickness[column]!);
  const radius = Math.round(SMOOTHING_RADIUS_UM / (x[1]! - x[0]!));
  if (!(radius > 0) || !elevations.some((elevation) => elevation > 0)) return;
  elevations.forEach((elevation, column) => {
    // A triangular window, whose weights sum to (radius + 1) squared.
    let total = 0;
    for (let offset = -radius; offset <= radius; offset++)
      total += (radius + 1 - Math.abs(offset)) * (elevations[column + offset] ?? elevation);
    const thickness = outerNuclear.thickness[column]!;
    outerNuclear.thickness[column] = Math.max(0.2 * thickness, thickness + total / (radius + 1) ** 2 - elevation);
  });
}
