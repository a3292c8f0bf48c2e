import { expect, test } from 'vitest';
import { targetsIn, VESSEL, VESSELS_KNOWN } from '../../src/choroid/labels.ts';
import { legendSchema } from '../../src/choroid/mask-legend.ts';
import { readMask, addVesselLabels, type ReadMaskOptions } from '../../src/choroid/read-mask.ts';

const createGreyMask = (column: number[]) => ({
  width: 1,
  height: column.length,
  channels: 1,
  samples: Uint8Array.from(column),
});
const createOptions = (legend: object, emptyColumns: ReadMaskOptions['emptyColumns'] = 'no-choroid') => ({
  legend: legendSchema.parse(legend),
  emptyColumns,
});

/** The initials of the regions that each pixel may be in. */
const formatRegions = (labels: Uint8Array) =>
  Array.from(labels, (label) => [...'vrcs'].filter((_, bit) => !(label & (1 << bit))).join('')).join(' ');
const readColumn = (column: number[], ...rest: Parameters<typeof createOptions>) =>
  formatRegions(readMask(createGreyMask(column), createOptions(...rest)).pixels);
const LAYERS = { retina: '26-204', choroid: 230, disc: '255' };

test('vitreous and sclera are inferred from the adjacent regions', () => {
  expect(readColumn([0, 0, 26, 204, 230, 0, 0], LAYERS)).toBe('v v r r c s s');
  expect(readColumn([0, 26, 0, 51, 0, 230, 0], LAYERS)).toBe('v r r r r c s');
  expect(readColumn([0, 255, 255, 0], LAYERS)).toBe('v r r s');
});

test('a mask of the choroid alone leaves the retina unknown', () => {
  const { pixels } = readMask(createGreyMask([0, 255, 0]), createOptions({}));
  expect(formatRegions(pixels)).toBe('vr c s');
  expect(targetsIn(pixels)).toEqual(['choroid']);
});

test('a column without choroid has none, unless emptyColumns is "unknown"', () => {
  expect(readColumn([0, 0], {})).toBe('vrs vrs');
  expect(readColumn([0, 0], {}, 'unknown')).toBe('vrcs vrcs');
  expect(readColumn([0, 26, 0], LAYERS, 'unknown')).toBe('v r cs');
  expect(readColumn([0, 255, 0], LAYERS, 'unknown')).toBe('v r s');
  expect(readColumn([0, 1, 9, 9], { choroid: 1, unknown: 9 })).toBe('vr c vrcs vrcs');
});

test('colours are read, and a grey colour equals its value', () => {
  const samples = Uint8Array.of(0, 0, 0, 80, 80, 80, 255, 255, 0, 255, 0, 0);
  const { pixels } = readMask(
    { width: 1, height: 4, channels: 3, samples },
    createOptions({ retina: '#505050', choroid: '#FFFF00', sclera: '#ff0000' }),
  );
  expect(formatRegions(pixels)).toBe('v r c s');
});

test('vessels come from a value or from a second mask, and are unknown otherwise', () => {
  const getVesselFlags = (labels: Uint8Array) =>
    Array.from(labels, (label) => (label & VESSELS_KNOWN ? Number((label & VESSEL) > 0) : undefined));
  expect(getVesselFlags(readMask(createGreyMask([0, 2, 3]), createOptions({ choroid: 2, vessel: 3 })).pixels)).toEqual([
    0, 0, 1,
  ]);
  expect(
    getVesselFlags(
      addVesselLabels(readMask(createGreyMask([0, 255, 255]), createOptions({})), createGreyMask([1, 0, 1])).pixels,
    ),
  ).toEqual([0, 0, 1]);
  expect(getVesselFlags(readMask(createGreyMask([0, 255]), createOptions({})).pixels)).toEqual([undefined, undefined]);
});

test('values with no meaning are listed', () => {
  expect(() => readColumn([0, 160, 80, 255], {})).toThrow('no meaning given: 80, 160.');
  expect(() =>
    readColumn(
      Array.from({ length: 40 }, (_, value) => value),
      {},
    ),
  ).toThrow(/and 27 more \(was it saved as JPEG/);
});
