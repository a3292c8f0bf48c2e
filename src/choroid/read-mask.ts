import { InputError } from '../util/errors.ts';
import type { Picture } from '../formats/picture.ts';
import { createPlane, type Plane } from '../imaging/plane.ts';
import {
  ANY_REGION,
  CHOROID,
  isIn,
  isNotIn,
  RETINA,
  SCLERA,
  VESSEL,
  VESSELS_KNOWN,
  VITREOUS,
  within,
} from './labels.ts';
import { formatMaskValue, encodeMaskValue, getMaskRole, type Legend, type MaskRole } from './mask-legend.ts';

export interface ReadMaskOptions {
  legend: Legend;
  /** Whether a column with no choroid pixels has no choroid, or is unlabelled. */
  emptyColumns: 'no-choroid' | 'unknown';
}

/** Temporary flags, which `readMask` clears once it has filled in each column. */
const BACKGROUND = 64;
const DISC = 128;
const MAX_LISTED_VALUES = 12;

const ROLE_LABELS: Record<MaskRole, number> = {
  vitreous: within(VITREOUS),
  retina: within(RETINA),
  // The disc counts as retina, so that the ILM runs across it.
  disc: within(RETINA) | DISC,
  choroid: within(CHOROID),
  vessel: within(CHOROID) | VESSEL,
  sclera: within(SCLERA),
  unknown: 0,
  background: BACKGROUND,
};

/** Maps each mask value to a label, calling `getLabel` once for each distinct value. */
function mapMaskValues(mask: Picture, getLabel: (value: number) => number): Plane {
  const plane = createPlane(mask);
  const { samples, channels } = mask;
  const shiftBits = samples instanceof Uint16Array && channels > 1 ? 8 : 0;
  const labelsByValue = new Map<number, number>();
  let [previousValue, label] = [-1, 0];
  for (let i = 0, index = 0; i < plane.pixels.length; i++, index += channels) {
    const value =
      channels === 1
        ? samples[index]!
        : encodeMaskValue(
            samples[index]! >> shiftBits,
            samples[index + 1]! >> shiftBits,
            samples[index + 2]! >> shiftBits,
          );
    if (value !== previousValue) {
      label = labelsByValue.get(value) ?? getLabel(value);
      labelsByValue.set((previousValue = value), label);
    }
    plane.pixels[i] = label;
  }
  return plane;
}

function formatValueList(values: number[]): string {
  const listed = values
    .toSorted((a, b) => a - b)
    .slice(0, MAX_LISTED_VALUES)
    .map(formatMaskValue)
    .join(', ');
  const omittedCount = values.length - MAX_LISTED_VALUES;
  return omittedCount > 0
    ? `${listed} and ${omittedCount} more (was it saved as JPEG, or resized with smoothing?)`
    : listed;
}

/** The possible regions of a run of background, given the regions `above` and `below` it (0 at the image's edge). */
function inferBackgroundRegions(
  above: number,
  below: number,
  isRetinaLabelled: boolean,
  isChoroidLabelled: boolean,
): number {
  const [top, bottom] = [above || VITREOUS, below || SCLERA];
  const between = 2 * Math.max(top, bottom) - Math.min(top, bottom);
  const insideRetina = above === RETINA && below !== 0;
  const labelledRegions = (isChoroidLabelled ? CHOROID : 0) | (isRetinaLabelled && !insideRetina ? RETINA : 0);
  return between & ~labelledRegions || between;
}

function fillColumn(column: Uint8Array, maskHasRetina: boolean, emptyMeansNone: boolean): void {
  let regions = 0;
  let flags = 0;
  for (const label of column) {
    if (label & ANY_REGION) regions |= within(label);
    flags |= label;
  }
  const isChoroidLabelled = emptyMeansNone || (regions & CHOROID) !== 0 || (flags & DISC) !== 0;
  const isRetinaLabelled = (regions & RETINA) !== 0 || (regions === 0 && maskHasRetina && emptyMeansNone);
  const getRegion = (y: number) => (column[y] ? within(column[y]) : 0);

  for (let y = 0; y < column.length; y++) {
    if (column[y] !== BACKGROUND) continue;
    const start = y;
    while (column[y] === BACKGROUND) y++;
    column.fill(
      within(inferBackgroundRegions(getRegion(start - 1), getRegion(y), isRetinaLabelled, isChoroidLabelled)),
      start,
      y,
    );
  }
}

export function readMask(mask: Picture, { legend, emptyColumns }: ReadMaskOptions): Plane {
  const unknownValues: number[] = [];
  let hasRetina = false;
  const labels = mapMaskValues(mask, (value) => {
    const role = getMaskRole(legend, value);
    if (!role) unknownValues.push(value);
    hasRetina ||= role === 'retina';
    return ROLE_LABELS[role ?? 'unknown'];
  });
  if (unknownValues.length > 0)
    throw new InputError(`The mask has values with no meaning given: ${formatValueList(unknownValues)}.`);

  const { width, height, pixels } = labels;
  const column = new Uint8Array(height);
  for (let x = 0; x < width; x++) {
    for (let y = 0; y < height; y++) column[y] = pixels[y * width + x]!;
    fillColumn(column, hasRetina, emptyColumns === 'no-choroid');
    for (let y = 0; y < height; y++) pixels[y * width + x] = column[y]! & ~DISC;
  }
  return legend.vessel ? addVesselLabels(labels) : labels;
}

/** Marks the vessels as known wherever the choroid is, and adds those of a mask that is non-zero on them. */
export function addVesselLabels(labels: Plane, mask?: Picture): Plane {
  const values: number[] = [];
  const vessels = mask && mapMaskValues(mask, (value) => (value !== 0 && values.push(value) ? VESSEL : 0));
  if (values.length > 1)
    throw new InputError(`A vessel mask has one value besides 0, but this has ${formatValueList(values)}.`);
  const result = createPlane(labels);
  for (let index = 0; index < labels.pixels.length; index++) {
    const label = labels.pixels[index]!;
    const isChoroid = isIn(label, CHOROID);
    result.pixels[index] =
      label |
      (isChoroid || isNotIn(label, CHOROID) ? VESSELS_KNOWN : 0) |
      (isChoroid && vessels ? vessels.pixels[index]! : 0);
  }
  return result;
}
