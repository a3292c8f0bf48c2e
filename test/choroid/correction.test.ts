import { expect, test } from 'vitest';
import {
  applyEdits,
  TISSUE,
  encodeRuns,
  type Correction,
  type Edit,
  type Stroke,
} from '../../src/choroid/correction.ts';
import { CHOROID, isIn, isNotIn, VESSEL, VESSELS_KNOWN } from '../../src/choroid/labels.ts';
import { measureAroundFovea } from '../../src/choroid/measure/line-values.ts';
import { WITHHELD } from '../../src/choroid/scan.ts';
import { fuseEvidence } from '../../src/choroid/fuse-evidence.ts';
import { measureFrame } from '../../src/choroid/measure/measure-frame.ts';
import { createTrainingLabels } from '../../src/choroid/use-correction.ts';
import { computeCurvePoints } from '../../src/statistics/classification.ts';
import { flattenMeasured } from '../support/measured.ts';
import { generatePlane } from '../support/planes.ts';

const [WIDTH, HEIGHT, SCALE] = [100, 80, { x: 10, y: 4 }];
const isWithheld = (x: number) => x >= 60 && x < 80;
const mapColumns = <T>(value: (x: number) => T) => Array.from({ length: WIDTH }, (_, x) => value(x));

/** Flat lines at rows 10, 30 and 50. The choroid's top five rows are vessel, and a range of the CSI is withheld. */
function createCorrection(...edits: Edit[]): Correction {
  const tissue = generatePlane(WIDTH, HEIGHT, (x, y) =>
    y < 30 || y >= 50 || isWithheld(x) ? TISSUE.unknown : y < 35 ? TISSUE.vessel : TISSUE.stroma,
  );
  const boundaries = {
    ilm: mapColumns(() => 10),
    bm: mapColumns(() => 30),
    csi: mapColumns((x) => (isWithheld(x) ? null : 50)),
  };
  const withheld = mapColumns((x) => (isWithheld(x) ? WITHHELD.csi : 0));
  return {
    automatic: {
      width: WIDTH,
      height: HEIGHT,
      span: [2, WIDTH],
      boundaries,
      withheld,
      tissue: encodeRuns(tissue.pixels),
    },
    edits,
  };
}
const createStroke = (from: number, to: number, row = 0): Stroke => [
  [from + 0.5, row],
  [to + 0.5, row],
];
const measureEdited = (fovea: number, ...edits: Edit[]) =>
  flattenMeasured(
    measureAroundFovea(
      measureFrame(
        generatePlane(WIDTH, HEIGHT, () => 90),
        fuseEvidence({ correction: createCorrection(...edits) }),
        'vertical',
        SCALE,
      ).profile,
      fovea,
      SCALE,
      100,
    ),
  );
const getTrainingLabel = (x: number, y: number, ...edits: Edit[]) =>
  createTrainingLabels(createCorrection(...edits)).pixels[y * WIDTH + x]!;
const FILL_GAP_EDIT: Edit = { kind: 'line', boundary: 'csi', points: createStroke(60, 79, 50) };

test('a stroke replaces its columns in either direction, blends into the existing line, and is clipped to the segmented span', () => {
  const points: Stroke = [
    [30.5, 60],
    [20.5, 55],
  ];
  const { csi } = applyEdits(createCorrection({ kind: 'line', boundary: 'csi', points })).boundaries;
  expect([14, 17, 20, 25, 30, 33, 36].map((x) => csi[x])).toEqual([50, 52.5, 55, 57.5, 60, 55, 50]);
  const outOfBounds = applyEdits(
    createCorrection({ kind: 'line', boundary: 'csi', points: createStroke(-500, 500, 999) }),
  );
  expect(new Set(outOfBounds.boundaries.csi.subarray(2))).toEqual(new Set([HEIGHT]));
  const inGap = applyEdits(createCorrection({ kind: 'absent', boundary: 'csi', points: createStroke(-9, 3) }));
  expect([...inGap.boundaries.csi.subarray(0, 5)]).toEqual([50, 50, NaN, NaN, 50]);
});

test('a line that is crossed is withheld, not measured as thin', () => {
  const { values, reasons } = measureEdited(25, { kind: 'line', boundary: 'bm', points: createStroke(10, 40, 55) });
  expect(values.subfoveal_thickness_um).toBeNaN();
  expect(reasons[0]).toContain('The CSI is not clear');
});

test('a withheld range that is drawn has a thickness, and a vascularity only once its vessels are marked', () => {
  expect(measureEdited(70).values.subfoveal_thickness_um).toBeNaN();
  expect(applyEdits(createCorrection(FILL_GAP_EDIT)).withheld).toEqual(new Uint8Array(WIDTH));
  expect(measureEdited(70, FILL_GAP_EDIT)).toMatchObject({
    values: { subfoveal_thickness_um: 80, cvi: NaN },
    reasons: ['The vessels are not marked in part of the width.'],
  });
  const vessel: Edit = { kind: 'vessel', radius: 5, points: createStroke(55, 85, 40) };
  expect(measureEdited(70, FILL_GAP_EDIT, vessel).values.cvi).toBeNaN();
  expect(measureEdited(70, FILL_GAP_EDIT, vessel, { kind: 'rest-is-stroma' })).toMatchObject({
    values: { cvi: 0.5 },
    reasons: [],
  });
  expect(measureEdited(25).values.cvi).toBe(0.25);
});

test('training labels are unknown wherever the reviewer marked nothing', () => {
  const decodeLabel = (label: number) => ({
    choroid: isIn(label, CHOROID) ? 'yes' : isNotIn(label, CHOROID) ? 'no' : 'unknown',
    vesselBits: label & (VESSELS_KNOWN | VESSEL),
  });
  expect(decodeLabel(getTrainingLabel(20, 32))).toEqual({ choroid: 'yes', vesselBits: VESSELS_KNOWN | VESSEL });
  expect(decodeLabel(getTrainingLabel(20, 45))).toEqual({ choroid: 'yes', vesselBits: VESSELS_KNOWN });
  expect(decodeLabel(getTrainingLabel(70, 45))).toEqual({ choroid: 'unknown', vesselBits: 0 });
  expect(decodeLabel(getTrainingLabel(70, 45, FILL_GAP_EDIT))).toEqual({ choroid: 'yes', vesselBits: 0 });
  const createEraseEdits = (kind: 'absent' | 'unclear') =>
    (['csi', 'bm'] as const).map((boundary): Edit => ({ kind, boundary, points: createStroke(10, 30) }));
  expect(decodeLabel(getTrainingLabel(20, 45, ...createEraseEdits('unclear')))).toEqual({
    choroid: 'unknown',
    vesselBits: 0,
  });
  expect(decodeLabel(getTrainingLabel(20, 45, ...createEraseEdits('absent')))).toEqual({
    choroid: 'no',
    vesselBits: VESSELS_KNOWN,
  });
});

test('the curves of four cases have the points that counting gives', () => {
  const points = computeCurvePoints({ positives: [0, 1, 0, 1], negatives: [1, 0, 1, 0] });
  expect(points.map(({ falsePositiveRate }) => falsePositiveRate)).toEqual([0, 0, 0.5, 0.5, 1]);
  expect(points.map(({ recall }) => recall)).toEqual([0, 0.5, 0.5, 1, 1]);
  expect(points.map(({ precision }) => precision)).toEqual([1, 1, 0.5, 2 / 3, 0.5]);
});
