// Edits of the anatomy that several lesion types share.
import { getLayerRange, scaleLayers, type Anatomy } from './anatomy.ts';
import type { SmoothNoise } from './noise.ts';
import type { SceneRandom } from './scene.ts';

/** Adds a lesion at the lateral position `centre`, in micrometres. */
export type AddLesion = (anatomy: Anatomy, centre: number, random: SceneRandom, noise: SmoothNoise) => void;

const PHOTORECEPTORS = getLayerRange('limitingMembrane', 'gap');

/** 1 at t = 0 and 0 for |t| >= 1. A higher `power` gives a smaller slope at the edge. */
export const evaluateDome = (t: number, power: number): number => Math.max(0, 1 - t * t) ** power;

export function dimPhotoreceptors({ layers }: Anatomy, column: number, amount: number): void {
  for (const name of PHOTORECEPTORS) layers[name].level[column]! += amount * (-17 - layers[name].level[column]!);
}

/** Removes the fraction `loss` of the RPE and photoreceptors, which thins the retina and causes hypertransmission. */
export function removeEpithelium(anatomy: Anatomy, column: number, loss: number): void {
  scaleLayers(anatomy, column, [...PHOTORECEPTORS, 'epithelium'], 1 - loss);
  scaleLayers(anatomy, column, ['outerNuclear'], 1 - 0.7 * loss);
  anatomy.layers.bruch.level[column]! -= 2 * loss;
  anatomy.attenuationDb[column]! -= 6 * loss;
}
