import { expect, test } from 'vitest';
import { createLabelMap } from '../../src/choroid/label-map.ts';
import { extractBoundaries } from '../../src/choroid/labelled-boundaries.ts';
import { TARGETS } from '../../src/choroid/labels.ts';
import { legendSchema } from '../../src/choroid/mask-legend.ts';
import { scoreSegmentation } from '../../src/choroid/metrics.ts';
import { readMask, type ReadMaskOptions } from '../../src/choroid/read-mask.ts';
import { mean, median, computeStandardDeviation } from '../../src/statistics/descriptive.ts';

const size = { width: 3, height: 6 };
// prettier-ignore
const mask = Uint8Array.of(
  0, 1, 0,
  1, 1, 0,
  2, 2, 0,
  3, 2, 0,
  2, 2, 0,
  0, 2, 0,
);
const readLabels = (emptyColumns: ReadMaskOptions['emptyColumns']) =>
  readMask(
    { ...size, channels: 1, samples: mask },
    { legend: legendSchema.parse({ retina: 1, choroid: 2, vessel: 3 }), emptyColumns },
  );
const segmentation = {
  ...size,
  boundaries: {
    ilm: Float64Array.of(1.25, NaN, NaN),
    bm: Float64Array.of(2.4, 2.6, 1),
    csi: Float64Array.of(4, NaN, 3),
  },
  targets: [...TARGETS],
  vessels: { ...size, pixels: new Uint8Array(18).fill(200) },
};

test('a pixel belongs to the region that its centre is in', () => {
  // prettier-ignore
  expect([...createLabelMap({ ...segmentation, vessels: undefined }).pixels]).toEqual([
    0, 0, 0,
    1, 0, 2,
    2, 0, 2,
    2, 0, 4,
    4, 0, 4,
    4, 0, 4,
  ]);
});

test("labels show no boundary at the image's edge", () => {
  const { ilm, bm, csi } = extractBoundaries(readLabels('no-choroid'));
  expect([[...ilm], [...bm], [...csi]]).toEqual([
    [1, NaN, NaN],
    [2, 2, NaN],
    [5, NaN, NaN],
  ]);
});

test('scores equal the expected pixel counts, and a withheld column counts as missed', () => {
  expect(scoreSegmentation(segmentation, readLabels('no-choroid'))).toEqual({
    choroid_dice: (2 * 2) / (7 + 4),
    cvi: 1,
    labelled_cvi: 1 / 3,
    lumen_dice: (2 * 1) / (1 + 4),
    vitreous_dice: 1,
    retina_dice: (2 * 1) / (3 + 1),
    sclera_dice: (2 * 1) / (1 + 2),
    ilm_signed_error_px: 0.25,
    bm_signed_error_px: 0.5,
    csi_signed_error_px: -1,
    ilm_error_px: 0.25,
    ilm_coverage: 1,
    bm_error_px: 0.5,
    bm_coverage: 1,
    csi_error_px: 1,
    csi_coverage: 1,
  });
  expect(scoreSegmentation(segmentation, readLabels('unknown')).choroid_dice).toBe((2 * 2) / (7 + 2));
});

test('mean, sample SD and median', () => {
  const values = [2, 4, 4, 4, 5, 5, 7, 9];
  expect(mean(values)).toBe(5);
  expect(computeStandardDeviation(values)).toBe(Math.sqrt(32 / 7));
  expect(median(values)).toBe(4.5);
  expect(mean([])).toBeNaN();
  expect(computeStandardDeviation([1])).toBeNaN();
  expect(median([])).toBeNaN();
});
