import { LAYER_NAMES, getLayerRange, getRetinaThickness, scaleLayers, type Anatomy } from './anatomy.ts';
import { removeEpithelium } from './lesion.ts';
import { gaussian, smoothstep, SmoothNoise } from './noise.ts';
import type { SceneRandom } from './scene.ts';

const BETWEEN_FIBRES_AND_EPITHELIUM = getLayerRange('ganglionCells', 'gap');

/** Peripapillary tissue on one side of the disc. Lengths are in micrometres. */
const sampleDiscSide = (isMyopic: boolean, random: SceneRandom) => ({
  fibres: random.sampleUniform(30, isMyopic ? 150 : 260),
  fibreDecayUm: random.sampleUniform(500, 1500),
  /** Width of the gamma zone: sclera directly under the retina, without BM or choroid. */
  crescent: random.chance(isMyopic ? 0.6 : 0.12) ? random.sampleLogUniform(80, isMyopic ? 1500 : 400) : 0,
  /** Width of the beta zone: choroid without RPE. */
  atrophy: random.chance(isMyopic ? 0.7 : 0.3) ? random.sampleLogUniform(60, isMyopic ? 900 : 450) : 0,
  thinning: random.sampleUniform(0.15, 0.85),
  thinningDecayUm: random.sampleUniform(300, 1900),
  tip: random.sampleLogUniform(20, 350),
  taper: random.sampleUniform(100, 450),
});

/** Adds the optic disc at x = `centre`, with its cup, thickened nerve fibre layer and peripapillary atrophy. */
export function addDisc(anatomy: Anatomy, centre: number, isMyopic: boolean, random: SceneRandom): void {
  const noise = new SmoothNoise(random);
  const [radius, fibreLevel] = [random.sampleUniform(450, 1050), random.sampleUniform(-10, -1)];
  const sides = [sampleDiscSide(isMyopic, random), sampleDiscSide(isMyopic, random)] as const;
  const cup = {
    depth: random.chance(0.2) ? random.sampleUniform(-200, 150) : random.sampleUniform(150, 900),
    radius: radius * random.sampleUniform(0.3, 0.85),
    x: centre + random.within(0.3 * radius),
    walls: random.sampleUniform(2, 6),
    roughness: random.sampleLogUniform(4, 55),
  };

  anatomy.x.forEach((x, column) => {
    const side = sides[x < centre ? 0 : 1];
    const edgeDistance = Math.abs(x - centre) - radius;
    const fibres = anatomy.layers.nerveFibres.thickness;
    const proximity = Math.exp(-Math.max(0, edgeDistance) / side.fibreDecayUm);
    const fibreThickness =
      sides[0].fibres + (sides[1].fibres - sides[0].fibres) * smoothstep((x - centre) / (2 * radius) + 0.5);
    fibres[column]! += fibreThickness * proximity;
    const { level } = anatomy.layers.nerveFibres;
    level[column]! += proximity * Math.max(0, fibreLevel - level[column]!);

    const choroidEdgeDistance = edgeDistance - side.crescent;
    removeEpithelium(anatomy, column, 1 - smoothstep((choroidEdgeDistance - side.atrophy) / 90));
    const thinningFactor = 1 - side.thinning * Math.exp(-Math.max(0, choroidEdgeDistance) / side.thinningDecayUm);
    anatomy.choroid[column]! *= thinningFactor * Math.sqrt(smoothstep(choroidEdgeDistance / side.tip));
    if (choroidEdgeDistance < 0) anatomy.layers.bruch.thickness[column] = 0;

    // Nerve fibres replace the layers that end at the disc margin.
    const remainingFraction = Math.sqrt(smoothstep(edgeDistance / side.taper));
    fibres[column]! +=
      0.8 * (1 - remainingFraction) * getRetinaThickness(anatomy, column, BETWEEN_FIBRES_AND_EPITHELIUM);
    scaleLayers(anatomy, column, BETWEEN_FIBRES_AND_EPITHELIUM, remainingFraction);

    const cupDepth = cup.depth * Math.exp(-(Math.abs((x - cup.x) / cup.radius) ** cup.walls));
    const vessels = cup.roughness * gaussian((x - centre) / (1.3 * radius)) * noise.sampleCurve(0, x / 130);
    if (edgeDistance > 0) fibres[column] = Math.max(8, fibres[column]! - cupDepth + vessels);
    else
      anatomy.discSurface[column] =
        anatomy.bm[column]! - getRetinaThickness(anatomy, column, LAYER_NAMES) + cupDepth - vessels;
  });
}
