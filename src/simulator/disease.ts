import { getLayerRange, getRetinaThickness, scaleLayers, type Anatomy } from './anatomy.ts';
import {
  addDrusen,
  addFibrovascularDetachment,
  addNeovascularMembrane,
  addSerousDetachment,
  smoothRetinalSurface,
} from './detachments.ts';
import { dimPhotoreceptors, evaluateDome, removeEpithelium, type AddLesion } from './lesion.ts';
import { gaussian, smoothstep, SmoothNoise } from './noise.ts';
import type { SceneRandom } from './scene.ts';

const NEURAL = getLayerRange('nerveFibres', 'gap');

const addSubretinalFluid: AddLesion = (anatomy, centre, random) => {
  const [radius, height, power] = [
    random.sampleUniform(300, 2400),
    random.sampleLogUniform(30, 420),
    random.sampleUniform(1, 2),
  ];
  const dimming = random.sampleUniform(0.2, 0.9);
  anatomy.x.forEach((x, column) => {
    const depth = height * evaluateDome((x - centre) / radius, power);
    anatomy.layers.fluid.thickness[column]! += depth;
    dimPhotoreceptors(anatomy, column, dimming * smoothstep(depth / 30));
    anatomy.attenuationDb[column]! += depth / 150;
  });
};

function addCysts(anatomy: Anatomy, column: number, amount: number, thickeningUm: number): void {
  anatomy.cysts[column] = Math.max(anatomy.cysts[column]!, amount);
  anatomy.layers.innerNuclear.thickness[column]! += 0.35 * amount * thickeningUm;
  anatomy.layers.outerNuclear.thickness[column]! += 0.65 * amount * thickeningUm;
}

const addOedema: AddLesion = (anatomy, centre, random, noise) => {
  const [radius, thickeningUm, attenuation] = [
    random.sampleUniform(350, 2000),
    random.sampleUniform(50, 420),
    random.sampleUniform(-1, 6),
  ];
  anatomy.x.forEach((x, column) => {
    const amount = gaussian((x - centre) / radius);
    addCysts(anatomy, column, amount, thickeningUm);
    dimPhotoreceptors(anatomy, column, 0.6 * amount);
    anatomy.attenuationDb[column]! += amount * (attenuation + noise.sampleCurve(6, x / 90));
  });
};

const addMacularHole: AddLesion = (anatomy, centre, random, noise) => {
  const [radius, gain] = [random.sampleLogUniform(25, 480), random.sampleUniform(1, 6)];
  const [left, right] = [0, 1].map(() => ({
    lip: random.sampleUniform(90, 260),
    cuff: random.sampleUniform(200, 900),
    elevation: random.sampleLogUniform(40, 380),
    swelling: random.sampleUniform(60, 280),
    attenuation: random.sampleUniform(-1, 5),
  }));
  anatomy.x.forEach((x, column) => {
    const { lip, cuff, elevation, swelling, attenuation } = x < centre ? left! : right!;
    const edgeDistance = Math.abs(x - centre) - radius;
    if (edgeDistance < 0) {
      scaleLayers(anatomy, column, [...NEURAL, 'fluid'], 0);
      anatomy.layers.epithelium.thickness[column]! *= 1.2 + 0.3 * noise.sampleCurve(7, x / 45);
      anatomy.attenuationDb[column]! -= gain;
      return;
    }
    const amount = gaussian(edgeDistance / (cuff + 350));
    addCysts(anatomy, column, amount, swelling);
    anatomy.layers.innerPlexiform.thickness[column]! += 45 * amount;
    const rounded = Math.sqrt(evaluateDome(1 - Math.min(1, edgeDistance / lip), 1));
    const detached = Math.max(0, 1 - edgeDistance / cuff) ** 2;
    const undercut = 0.55 * (1 - rounded) * getRetinaThickness(anatomy, column, NEURAL);
    anatomy.layers.fluid.thickness[column]! += elevation * detached + undercut;
    scaleLayers(anatomy, column, NEURAL, rounded);
    dimPhotoreceptors(anatomy, column, smoothstep(3 * detached));
    anatomy.attenuationDb[column]! += attenuation * amount;
  });
};

const addAtrophy: AddLesion = (anatomy, centre, random, noise) => {
  const [radius, patchiness] = [random.sampleUniform(300, 2500), random.sampleUniform(0, 0.5)];
  anatomy.x.forEach((x, column) => {
    const inside = 1 - Math.abs(x - centre) / radius;
    removeEpithelium(
      anatomy,
      column,
      inside > 0 ? smoothstep(5 * inside * (1 + 3 * patchiness * noise.sampleCurve(8, x / 300))) : 0,
    );
  });
};

/** An epiretinal membrane flattens the foveal pit and makes the ILM irregular. */
const addEpiretinalMembrane: AddLesion = (anatomy, centre, random, noise) => {
  const [radius, thickeningUm, wrinkles] = [
    random.sampleUniform(700, 2500),
    random.sampleUniform(20, 170),
    random.sampleUniform(3, 22),
  ];
  anatomy.x.forEach((x, column) => {
    const amount = gaussian((x - centre) / radius);
    anatomy.layers.ganglionCells.thickness[column]! += 0.4 * amount * thickeningUm;
    anatomy.layers.outerNuclear.thickness[column]! += 0.6 * amount * thickeningUm;
    anatomy.layers.nerveFibres.thickness[column]! += amount * wrinkles * Math.abs(noise.sampleCurve(9, x / 90));
    anatomy.disorder[column] = Math.max(anatomy.disorder[column]!, 0.4 * amount);
  });
};

/** Pigment clumps, exudates or blood in the outer retina. They cast dense shadows, across which the CSI continues. */
const addOpacities: AddLesion = (anatomy, centre, random, noise) => {
  const { outerNuclear, epithelium } = anatomy.layers;
  for (let count = 1 + random.below(5); count > 0; count--) {
    const [opacityX, radius] = [centre + random.within(1800), random.sampleLogUniform(40, 550)];
    const [lossDb, layer] = [random.sampleUniform(4, 20), random.chance(0.5) ? outerNuclear : epithelium];
    anatomy.x.forEach((x, column) => {
      const amount =
        evaluateDome((x - opacityX) / radius, 0.7) * smoothstep(0.9 + 0.25 * noise.sampleCurve(16, x / 70));
      layer.level[column]! += amount * (-2 - layer.level[column]!);
      layer.thickness[column]! += 20 * amount;
      anatomy.attenuationDb[column]! += amount * lossDb;
    });
  }
};

/** Each lesion type, with its probability in a diseased eye. */
const LESIONS: [AddLesion, number][] = [
  [addDrusen, 0.3],
  [addSerousDetachment, 0.17],
  [addNeovascularMembrane, 0.2],
  [addFibrovascularDetachment, 0.33],
  [addSubretinalFluid, 0.2],
  [addOedema, 0.28],
  [addOpacities, 0.25],
  [addAtrophy, 0.13],
  [addEpiretinalMembrane, 0.15],
];

export function addDisease(anatomy: Anatomy, random: SceneRandom): void {
  if (!random.chanceIfVaried(0.55)) return;
  const noise = new SmoothNoise(random);
  const { fovea, x } = anatomy;
  const sampleCentre = () => (fovea ? fovea.x + random.within(1) ** 3 * 2000 : random.within(x.at(-1)!));
  if (fovea && fovea.offsetUm === 0 && random.chance(0.2)) return addMacularHole(anatomy, fovea.x, random, noise);
  for (const [addLesion, probability] of LESIONS)
    if (random.chance(probability)) addLesion(anatomy, sampleCentre(), random, noise);
  smoothRetinalSurface(anatomy);
}
