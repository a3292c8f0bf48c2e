import { describe, expect, test } from 'vitest';
import { findFoveaMark } from '../../src/choroid/fovea-mark.ts';
import { createLabelMap } from '../../src/choroid/label-map.ts';
import { measureAcquisition } from '../../src/choroid/measure/measure-acquisition.ts';
import { measureProfile } from '../../src/choroid/measure/profile.ts';
import { WITHHELD, type Prediction } from '../../src/choroid/scan.ts';
import { segmentLayers } from '../../src/choroid/segment-layers.ts';
import { clamp } from '../../src/imaging/plane.ts';
import { flattenMeasured } from '../support/measured.ts';
import { generatePlane } from '../support/planes.ts';

const [WIDTH, HEIGHT] = [400, 300];
const [ILM, BM, CSI] = [40, 100, 170];
const SCALE = { x: 12, y: 4 };

type MapFunction = (x: number, y: number) => number;
const createMap = (map: MapFunction) => generatePlane(WIDTH, HEIGHT, (x, y) => Math.round(255 * map(x, y)));
const isInRange = (value: number, from: number, to: number) => value >= from && value < to;
/** A choroid whose probability falls to 0 over `rows` rows around the CSI. */
const getFadingProbability = (y: number, rows: number) => (y < BM ? 0 : clamp(0.5 - (y + 0.5 - CSI) / rows, 0, 1));

function createPrediction(
  maps: Partial<Record<'retina' | 'choroid' | 'vessels' | 'fovea' | 'image', MapFunction>>,
): Prediction {
  const { retina = (_, y) => Number(isInRange(y, ILM, BM)), choroid = (_, y) => getFadingProbability(y, 4) } = maps;
  const { vessels = (x) => x % 2, fovea = (x, y) => Number(isInRange(x, 190, 211) && isInRange(y, 70, BM)) } = maps;
  return {
    probabilities: {
      retina: createMap(retina),
      choroid: createMap(choroid),
      vessels: createMap(vessels),
      fovea: createMap(fovea),
    },
    image: createMap(maps.image ?? (() => 0.4)),
    width: WIDTH,
    height: HEIGHT,
    transforms: [],
  };
}

function segmentAndMeasure(maps: Parameters<typeof createPrediction>[0]) {
  const prediction = createPrediction(maps);
  const layers = segmentLayers(prediction, { stepCost: 0.3, gapCost: 30 }, true);
  const vessels = layers.vesselsUnclear ? undefined : prediction.probabilities.vessels;
  const segmentation = { ...layers, vessels, fovea: findFoveaMark(prediction), width: WIDTH, height: HEIGHT };
  const profile = measureProfile(prediction.image!, createLabelMap(segmentation), segmentation, 'vertical', SCALE);
  const metadata = { source: '', frame: 0, firstFrame: 0, frameCount: 1, pattern: 'line', scale: SCALE } as const;
  const { measurements, values, reasons } = flattenMeasured(measureAcquisition([{ metadata, profile }], 3000));
  const findAbsentColumns = (name: keyof typeof WITHHELD) =>
    [...layers.boundaries[name].keys()].filter((x) => Number.isNaN(layers.boundaries[name][x]));
  const reportedNames = Object.keys(values).filter((name) => Number.isFinite(values[name]));
  return { ...layers, measurements, values, reasons, findAbsentColumns, reportedNames };
}

describe('boundaries', () => {
  test('sharp boundaries are kept in all columns', () => {
    const { values, reasons, withheld } = segmentAndMeasure({});
    expect(reasons).toEqual([]);
    expect(new Set(withheld)).toEqual(new Set([0]));
    expect(values).toMatchObject({ subfoveal_thickness_um: 280, subfoveal_retina_um: 240, scan_coverage: 1 });
  });

  test('a CSI that fades is withheld there, and adds to the SD of a mean', () => {
    const { findAbsentColumns, measurements, values, withheld } = segmentAndMeasure({
      choroid: (x, y) => getFadingProbability(y, isInRange(x, 250, 320) ? 60 : 4),
    });
    expect(findAbsentColumns('csi')[0]).toBeGreaterThan(230);
    expect(findAbsentColumns('csi')).toEqual(expect.arrayContaining([260, 285, 310]));
    expect(findAbsentColumns('csi').at(-1)).toBeLessThan(340);
    expect([findAbsentColumns('bm'), findAbsentColumns('ilm'), withheld![285]]).toEqual([[], [], WITHHELD.csi]);
    expect(values.subfoveal_thickness_um).toBe(280);
    expect(measurements.mean_thickness_um!.value).toBeCloseTo(280, 0);
    expect(measurements.mean_thickness_um!.sd).toBeGreaterThan(
      2 * segmentAndMeasure({}).measurements.mean_thickness_um!.sd,
    );
  });

  test('the shadow of one vessel leaves no gap', () => {
    expect(
      segmentAndMeasure({ choroid: (x, y) => getFadingProbability(y, isInRange(x, 250, 255) ? 60 : 4) }).reasons,
    ).toEqual([]);
  });

  test.each([0, 1])('a CSI in a wedge of grey %i is withheld, even at full confidence', (grey) => {
    const { findAbsentColumns } = segmentAndMeasure({ image: (x, y) => (x < 100 && y > 150 ? grey : 0.4) });
    expect([findAbsentColumns('csi')[0], findAbsentColumns('csi').at(-1)]).toEqual([0, 96]);
  });

  test('a choroid that leaves the frame has a BM and no thickness', () => {
    const { findAbsentColumns, reasons } = segmentAndMeasure({
      choroid: (x, y) => (isInRange(x, 150, 250) ? Number(y >= BM) : getFadingProbability(y, 4)),
    });
    expect([findAbsentColumns('csi').length, findAbsentColumns('bm').length]).toEqual([100, 0]);
    expect(reasons).toContain('The CSI is not clear, or is out of the frame, at the fovea.');
  });

  test('a choroid without retina above it is withheld', () => {
    const { findAbsentColumns } = segmentAndMeasure({ retina: (x, y) => Number(x >= 100 && isInRange(y, ILM, BM)) });
    expect([findAbsentColumns('bm').length, findAbsentColumns('csi').length]).toEqual([100, 100]);
  });

  test('a short segment between two discontinuities is withheld', () => {
    const { findAbsentColumns } = segmentAndMeasure({
      choroid: (x, y) => Number(isInRange(y, BM, isInRange(x, 50, 65) ? CSI + 70 : CSI)),
    });
    expect(findAbsentColumns('csi')).toEqual(Array.from({ length: 17 }, (_, index) => 49 + index));
  });

  test('all boundaries are withheld if the choroid covers too few columns', () => {
    const { findAbsentColumns } = segmentAndMeasure({
      choroid: (x, y) => (isInRange(x, 100, 115) ? getFadingProbability(y, 4) : 0),
    });
    expect([findAbsentColumns('ilm').length, findAbsentColumns('bm').length, findAbsentColumns('csi').length]).toEqual([
      WIDTH,
      WIDTH,
      WIDTH,
    ]);
  });

  test("an uncertain ILM withholds the retina's thickness there, and not the choroid's", () => {
    const retina: MapFunction = (x, y) => Number(isInRange(y, ILM, BM)) * (isInRange(x, 180, 220) && y < 80 ? 0.55 : 1);
    const { values, reportedNames, reasons } = segmentAndMeasure({ retina });
    expect(values.mean_thickness_um).toBe(280);
    expect(reportedNames.filter((name) => name.includes('subfoveal_retina'))).toEqual([]);
    expect(reasons).toContain("The retina's thickness is too uncertain at the fovea.");
  });
});

test('vessels that cannot be distinguished from stroma give no vascularity index', () => {
  const { values, reportedNames, reasons } = segmentAndMeasure({ vessels: (x) => 0.35 + 0.3 * (x % 2) });
  expect(values.area_mm2).toBeCloseTo(0.84, 9);
  expect(reportedNames.filter((name) => /cvi|lumin|stromal/.test(name))).toEqual([]);
  expect(reasons).toEqual(['The vessels are not clear.']);
});

test.each<[string, MapFunction, number | undefined]>([
  ['one mark', (x) => Number(isInRange(x, 100, 120)), 109.5],
  ['a mark and a one-column outlier', (x) => Number(isInRange(x, 100, 120) || x === 300), 109.5],
  ['two marks', (x) => Number(isInRange(x, 100, 120) || isInRange(x, 300, 315)), undefined],
  ['a faint mark', (x) => 0.5 * Number(isInRange(x, 100, 120)), undefined],
  ['a mark at the edge', (x) => Number(x < 12), undefined],
])('the fovea of %s', (_, fovea, column) => expect(findFoveaMark(createPrediction({ fovea }))?.column).toBe(column));
