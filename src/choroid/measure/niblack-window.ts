import type { Scale } from '../../formats/scale.ts';
import type { NiblackWindow } from '../../imaging/niblack.ts';

const IMAGEJ_DEFAULTS = { radius: 15, k: 0.2 };
/** The distance between columns in most devices' macular scans. */
const TYPICAL_COLUMN_SPACING_UM = 11.5;

/** ImageJ's default window, with its width scaled by a power of two to cover a similar distance at any lateral scale. */
export const getNiblackWindow = (scale?: Scale): NiblackWindow => ({
  ...IMAGEJ_DEFAULTS,
  aspectRatio: scale ? 2 ** Math.round(Math.log2(TYPICAL_COLUMN_SPACING_UM / scale.x)) : 1,
});

export const describeWindow = ({ radius, aspectRatio: stretch, k }: NiblackWindow): string =>
  `radius ${stretch === 1 ? radius : `${stretch * radius} x ${radius}`} px, k ${k}`;
