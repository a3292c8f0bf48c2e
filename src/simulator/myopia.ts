import { getLayerRange, scaleLayers, type Anatomy } from './anatomy.ts';
import type { SceneRandom } from './scene.ts';

const NEURAL = getLayerRange('nerveFibres', 'gap');

/** Thins the choroid and, in high myopia, also the retina and RPE. */
export function addMyopia(anatomy: Anatomy, random: SceneRandom): void {
  const { choroid, layers } = anatomy;
  anatomy.isHighlyMyopic = random.chance(0.45);
  const maxThickness = choroid.reduce((a, b) => Math.max(a, b));
  const thinning = anatomy.isHighlyMyopic
    ? Math.min(1, random.sampleLogUniform(30, 150) / maxThickness)
    : Math.min(1, random.sampleUniform(90, 330) / maxThickness);
  choroid.set(choroid.map((thickness) => Math.max(15, thickness * thinning)));
  if (!anatomy.isHighlyMyopic) return;

  const [retinaScale, epitheliumScale, dimming] = [
    random.sampleUniform(0.55, 1),
    random.sampleUniform(0.6, 1),
    random.sampleUniform(0, 5),
  ];
  const schisisUm = random.chance(0.25) ? random.sampleUniform(30, 200) : 0;
  for (let column = 0; column < choroid.length; column++) {
    scaleLayers(anatomy, column, NEURAL, retinaScale);
    scaleLayers(anatomy, column, ['epithelium'], epitheliumScale);
    for (const name of NEURAL) layers[name].level[column]! -= dimming;
    layers.outerNuclear.thickness[column]! += schisisUm;
    anatomy.attenuationDb[column]! -= 4 * (1 - epitheliumScale);
  }
}
