/**
 * Every label format is converted to a plane with one byte of flags for each pixel. The low four bits are the regions
 * that are excluded for the pixel, so 0, which is also the padding value, means "unknown".
 */

/** In order from the top of a scan. The label bits and a network's region channels have the same order. */
export const REGIONS = ['vitreous', 'retina', 'choroid', 'sclera'] as const;

export const VITREOUS = 1;
export const RETINA = 2;
export const CHOROID = 4;
export const SCLERA = 8;
export const ANY_REGION = 15;
export const VESSELS_KNOWN = 16;
export const VESSEL = 32;
export const FOVEA_KNOWN = 64;
/** A small patch of the outer retina, centred on the foveal pit. */
export const FOVEA = 128;

/** The label of a pixel that lies in one of `regions`. */
export const within = (regions: number): number => ANY_REGION & ~regions;

export const isIn = (label: number, region: number): boolean => (label & ANY_REGION) === within(region);

export const isNotIn = (label: number, region: number): boolean => (label & region) !== 0;

/** The label of a pixel that is neither retina nor choroid. */
export const NO_TISSUE = within(VITREOUS | SCLERA) | VESSELS_KNOWN | FOVEA_KNOWN;

/** The targets that a label set can supervise and a model can predict. */
export const TARGETS = ['retina', 'choroid', 'vessels', 'fovea'] as const;
export type Target = (typeof TARGETS)[number];

/** The targets for which `labels` has at least one positive pixel. */
export function targetsIn(labels: Uint8Array): Target[] {
  const seen = new Uint8Array(256);
  for (let i = 0; i < labels.length; i++) seen[labels[i]!] = 1;
  const present = [...seen.keys()].filter((label) => seen[label]);
  const hasTarget = {
    retina: present.some((label) => isIn(label, RETINA)),
    choroid: present.some((label) => isIn(label, CHOROID)),
    vessels: present.some((label) => label & VESSEL),
    fovea: present.some((label) => label & FOVEA),
  };
  return TARGETS.filter((target) => hasTarget[target]);
}
