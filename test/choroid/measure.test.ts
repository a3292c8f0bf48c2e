import { describe, expect, test } from 'vitest';
import type { FrameMetadata } from '../../src/choroid/frame-metadata.ts';
import { createLabelMap } from '../../src/choroid/label-map.ts';
import { findPit } from '../../src/choroid/measure/fovea.ts';
import { measureAcquisition, type Frame } from '../../src/choroid/measure/measure-acquisition.ts';
import { measureProfile, type Profile, type ThicknessMethod } from '../../src/choroid/measure/profile.ts';
import type { Eye, Point } from '../../src/formats/scans/acquisition.ts';
import { flattenMeasured } from '../support/measured.ts';
import { generatePlane } from '../support/planes.ts';

/** Pixels of 3 to 1. All shapes are given in micrometres, with x from the middle of the scan. */
const SCALE = { x: 12, y: 4 };
const SIZE = { width: 601, height: 900 };
const METADATA: FrameMetadata = { source: '', frame: 0, firstFrame: 0, frameCount: 1, pattern: 'line', scale: SCALE };

type Line = (x: number) => number;
const sampleColumns = (value: Line) =>
  Float64Array.from({ length: SIZE.width }, (_, column) => value((column - 300) * SCALE.x));
const getRetinaThickness = (distance: number) => 320 - 110 * Math.exp(-((distance / 450) ** 2));
const expectWithinOnePercent = (expected: number) =>
  expect.toSatisfy((value: number) => Math.abs(value / expected - 1) < 0.01, `${expected} ± 1%`);

function createProfile(bm: Line, csi: Line, method: ThicknessMethod = 'vertical', pit = 0): Profile {
  const boundaries = {
    ilm: sampleColumns((x) => (bm(x) - getRetinaThickness(x - pit)) / SCALE.y),
    bm: sampleColumns((x) => bm(x) / SCALE.y),
    csi: sampleColumns((x) => csi(x) / SCALE.y),
  };
  // Three of every five columns are dark vessels.
  const vessels = generatePlane(SIZE.width, SIZE.height, (x) => (x % 5 < 3 ? 255 : 0));
  const image = { ...vessels, pixels: vessels.pixels.map((value) => 200 - value / 2) };
  return measureProfile(
    image,
    createLabelMap({ ...SIZE, boundaries, vessels }),
    { boundaries, vessels },
    method,
    SCALE,
  );
}
const measureFrames = (frames: Frame[], width: number) => flattenMeasured(measureAcquisition(frames, width));
const measureLine = (profile: Profile, metadata: Partial<FrameMetadata> = {}, width = 3000) =>
  measureFrames([{ metadata: { ...METADATA, ...metadata }, profile }], width);
const createManifestRow = (fields: object) => ({ file: '', line: 2, others: {}, ...fields });

describe('a line scan', () => {
  test.each([0, 10, -20])('of a slab tilted by %i degrees', (degrees) => {
    const angle = (degrees * Math.PI) / 180;
    const [bm, vertical] = [(x: number) => 1750 + x * Math.tan(angle), 250 / Math.cos(angle)];
    const [verticalResult, perpendicularResult] = (['vertical', 'perpendicular'] as const).map((method) =>
      measureLine(createProfile(bm, (x) => bm(x) + vertical, method)),
    );
    const area = (3 * vertical) / 1000;
    const expected = {
      subfoveal_thickness_um: vertical,
      mean_thickness_um: vertical,
      area_mm2: area,
      luminal_area_mm2: 0.6 * area,
      stromal_area_mm2: 0.4 * area,
      luminal_stromal_ratio: 1.5,
      cvi: 0.6,
      cvi_niblack: 0.6,
      subfoveal_retina_um: 210,
    };
    expect(verticalResult).toMatchObject({
      reasons: [],
      fovea: { column: 300 },
      values: Object.fromEntries(
        Object.entries(expected).map(([name, value]) => [name, expectWithinOnePercent(value)]),
      ),
    });
    expect(perpendicularResult!.values).toMatchObject({
      subfoveal_thickness_um: expectWithinOnePercent(250),
      mean_thickness_um: expectWithinOnePercent(250),
      area_mm2: expectWithinOnePercent(area),
    });
  });

  test('of a band between two circles, with the fovea off centre', () => {
    const createArc = (radius: number) => (x: number) => Math.sqrt(radius ** 2 - x ** 2) - 4000;
    const integrateArc = (radius: number, x: number) =>
      (x * Math.sqrt(radius ** 2 - x ** 2) + radius ** 2 * Math.asin(x / radius)) / 2;
    const area =
      (integrateArc(6300, 2100) - integrateArc(6300, -900) - integrateArc(6000, 2100) + integrateArc(6000, -900)) / 1e6;
    const { values, fovea } = measureLine(createProfile(createArc(6000), createArc(6300), 'perpendicular', 600));
    expect(fovea!.column).toBe(350);
    expect(values).toMatchObject({
      mean_thickness_um: expectWithinOnePercent(300),
      area_mm2: expectWithinOnePercent(area),
    });
  });

  const wedge = createProfile(
    () => 1000,
    (x) => (x > 2000 ? NaN : 1300 + x / 20),
  );

  test('withholds only what depends on what is missing, and says why', () => {
    const summarizeResult = (...args: [Partial<FrameMetadata>?, number?]) => {
      const { values, reasons } = measureLine(wedge, ...args);
      return [
        ...['subfoveal_thickness_um', 'mean_thickness_um', 'subfoveal_thickness_px'].map((name) =>
          Math.round(values[name] ?? NaN),
        ),
        reasons.join(' '),
      ];
    };
    expect(summarizeResult()).toEqual([300, 300, 75, '']);
    expect(summarizeResult({}, 4500)).toEqual([300, NaN, 75, 'BM or the CSI is absent within the width.']);
    expect(summarizeResult({}, 7300)).toEqual([300, NaN, 75, 'The width of 7300 um does not fit around the fovea.']);
    expect(summarizeResult({ manifest: createManifestRow({ fovea: { column: 200 } }) })).toEqual([240, 240, 60, '']);
    expect(summarizeResult({ manifest: createManifestRow({ fovea: { column: 601 } }) })).toEqual([
      NaN,
      NaN,
      NaN,
      expect.stringContaining('outside the scan'),
    ]);
  });

  test('without a scale has pixel values alone', () => {
    const { values, reasons } = measureLine({ ...wedge, thicknessUm: undefined }, { scale: undefined });
    const filled = Object.keys(values).filter((name) => Number.isFinite(values[name]));
    expect(filled.toSorted()).toEqual([
      'scan_area_px',
      'scan_coverage',
      'scan_mean_thickness_px',
      'subfoveal_retina_px',
      'subfoveal_thickness_px',
    ]);
    expect(reasons).toEqual([expect.stringContaining('Give --scale')]);
  });
});

test('a flat retina, a druse, a hole, a disc, a line that jumps and two pits are not a fovea', () => {
  const findPitColumn = (ilm: Line, bm: Line = () => 0) =>
    findPit({ ilm: sampleColumns((x) => -ilm(x) / 4), retina: sampleColumns((x) => (ilm(x) - bm(x)) / 4) }, SCALE)
      ?.column;
  expect(findPitColumn(getRetinaThickness)).toBe(300);
  const columns = {
    flat: findPitColumn((x) => 300 + x / 100),
    druse: findPitColumn(
      () => 320,
      (x) => 320 - getRetinaThickness(x),
    ),
    hole: findPitColumn((x) => 3 * getRetinaThickness(x) - 620),
    disc: findPitColumn(getRetinaThickness, (x) => (Math.abs(x - 300) < 200 ? NaN : 0)),
    jump: findPitColumn((x) => (Math.abs(x) < 400 ? 220 + Math.abs(x) / 40 : 320)),
    twoPits: findPitColumn((x) => getRetinaThickness(Math.abs(x) - 1500)),
  };
  for (const [shape, column] of Object.entries(columns)) expect(column, shape).toBeUndefined();
});

describe('an ETDRS grid', () => {
  /** Thicker to the right and upwards, around a fovea at `fovea` on the fundus. */
  function createFrame(middle: Point, angle: number, fovea: Point, metadata: Partial<FrameMetadata>): Frame {
    const getPoint = (t: number): Point => [middle[0] + t * Math.cos(angle), middle[1] + t * Math.sin(angle)];
    const getOffset = (t: number): Point => [getPoint(t)[0] - fovea[0], getPoint(t)[1] - fovea[1]];
    const thicknessUm = sampleColumns((t) => 300 + 0.04 * getOffset(t)[0] - 0.02 * getOffset(t)[1]);
    const retina = sampleColumns((t) => getRetinaThickness(Math.hypot(...getOffset(t))) / SCALE.y);
    const profile = {
      thicknessUm,
      choroid: thicknessUm.map((um) => um / SCALE.y),
      retina,
      ilm: retina.map((rows) => 200 - rows),
      lumen: sampleColumns(() => 0.6),
      niblackLumen: sampleColumns(() => 0.5),
    };
    const toPixels = (t: number): Point => [getPoint(t)[0] / SCALE.x, getPoint(t)[1] / SCALE.x];
    return {
      profile,
      metadata: { ...METADATA, course: { kind: 'line', start: toPixels(-3606), end: toPixels(3606) }, ...metadata },
    };
  }

  /** How far from the centre the centroid of a quarter of a ring is. */
  const getCentroidDistance = (inner: number, outer: number) =>
    ((2 / 3) * (outer ** 3 - inner ** 3) * Math.SQRT1_2) / ((outer ** 2 - inner ** 2) * (Math.PI / 4));
  function getExpectedFields(right: string, left: string) {
    const fields = { central: [300, Math.PI / 4], all: [300, 9 * Math.PI] } as Record<string, number[]>;
    for (const [ring, inner, outer] of [
      ['inner', 500, 1500],
      ['outer', 1500, 3000],
    ] as const) {
      for (const [side, slope] of Object.entries({ [right]: 0.04, [left]: -0.04, superior: 0.02, inferior: -0.02 })) {
        fields[`${ring}_${side}`] = [
          300 + slope * getCentroidDistance(inner, outer),
          (Math.PI * (outer ** 2 - inner ** 2)) / 4e6,
        ];
      }
    }
    const values = Object.entries(fields).flatMap(([field, [um, mm2]]) =>
      Object.entries({ um: um!, mm3: (um! * mm2!) / 1000, cvi: 0.6, coverage: 1 }).map(([name, value]) => [
        `etdrs_${field}_${name}`,
        expectWithinOnePercent(value),
      ]),
    );
    return Object.fromEntries(values);
  }

  const UNEVEN_OFFSETS_UM = [3300, 2500, 2300, 1500, 900, 400, 240, 0, -100, -700, -1900, -2200, -3200];
  const createVolume = (metadata: Partial<FrameMetadata>, rows = UNEVEN_OFFSETS_UM) =>
    rows.map((y, frame) => createFrame([5000, 4000 + y], 0, [5300, 4000], { pattern: 'volume', frame, ...metadata }));

  test.each<[Eye | undefined, string, string]>([
    ['OD', 'nasal', 'temporal'],
    ['OS', 'temporal', 'nasal'],
    [undefined, 'right', 'left'],
  ])('of an unevenly spaced volume of the eye %s', (eye, right, left) => {
    const { values, fovea, frames } = measureFrames(createVolume({ eye }), 3000);
    expect(values).toMatchObject(getExpectedFields(right, left));
    expect(Object.keys(values).filter((name) => name.includes(eye ? 'right' : 'nasal'))).toEqual([]);
    expect(fovea).toEqual({ index: 7, column: 325, source: 'retina' });
    expect(frames.flatMap(({ foveaColumn }) => foveaColumn ?? [])).toEqual([325]);
  });

  test('of a volume of vertical lines, and of a radial set', () => {
    const vertical = UNEVEN_OFFSETS_UM.map((x, frame) =>
      createFrame([5000 + x, 4000], -Math.PI / 2, [5000, 4120], { pattern: 'volume', eye: 'OD', frame }),
    );
    const radial = Array.from({ length: 12 }, (_, frame) =>
      createFrame([5000, 4000], (frame * Math.PI) / 12 + 1, [5000, 4000], { pattern: 'radial', eye: 'OD', frame }),
    );
    for (const frames of [vertical, radial])
      expect(measureFrames(frames, 3000)).toMatchObject({
        reasons: [],
        values: getExpectedFields('nasal', 'temporal'),
      });
    expect(
      measureFrames(radial, 3000).frames.map((frame) => flattenMeasured(frame).values.subfoveal_thickness_um),
    ).toEqual(Array(12).fill(expectWithinOnePercent(300)));
  });

  test('of a stack is divided only if it is known which end is superior', () => {
    const measureStack = (fields: object) =>
      measureFrames(
        createVolume({ eye: 'OD', course: undefined, manifest: createManifestRow(fields) }).map((frame, index) => ({
          ...frame,
          metadata: { ...frame.metadata, offsetUm: 3300 - UNEVEN_OFFSETS_UM[index]! },
        })),
        3000,
      );
    expect(measureStack({ firstFrame: 'inferior' }).values).toMatchObject(getExpectedFields('nasal', 'temporal'));
    expect(measureStack({})).toMatchObject({
      values: { etdrs_outer_um: expectWithinOnePercent(300) },
      reasons: [expect.stringContaining('first_frame')],
    });
    expect(measureStack({}).values).not.toHaveProperty('etdrs_outer_superior_um');
  });

  test('withholds a field that was not scanned or whose frames failed', () => {
    const frames = createVolume({ eye: 'OD' }, UNEVEN_OFFSETS_UM.slice(0, -2));
    delete frames[1]!.profile;
    const { values, reasons } = measureFrames(frames, 3000);
    expect([values.etdrs_outer_superior_um, values.etdrs_outer_inferior_um, values.etdrs_inner_superior_um]).toEqual([
      undefined,
      undefined,
      expectWithinOnePercent(319.5),
    ]);
    expect(values.etdrs_outer_superior_coverage).toBeLessThan(0.5);
    expect(reasons).toEqual([expect.stringMatching(/ETDRS fields.*outer_superior/), '1 of 11 frames failed.']);
  });
});

test('a circle has sectors that start on the temporal side, named only for a known eye', () => {
  const thicknessUm = Float64Array.from(
    { length: 720 },
    (_, x) => 200 + 50 * Math.cos(((x + 0.5) * Math.PI) / 360) + 30 * Math.sin(((x + 0.5) * Math.PI) / 360),
  );
  const profile = {
    thicknessUm,
    choroid: thicknessUm,
    retina: thicknessUm,
    ilm: thicknessUm,
    niblackLumen: thicknessUm,
  };
  const [quarter, far, near] = [
    Math.SQRT2 / (Math.PI / 2),
    Math.SQRT1_2 / (Math.PI / 4),
    (1 - Math.SQRT1_2) / (Math.PI / 4),
  ];
  expect(measureLine(profile, { pattern: 'circle', eye: 'OS' }).values).toMatchObject({
    peripapillary_global_um: expectWithinOnePercent(200),
    peripapillary_temporal_um: expectWithinOnePercent(200 + 50 * quarter),
    peripapillary_nasal_um: expectWithinOnePercent(200 - 50 * quarter),
    peripapillary_superotemporal_um: expectWithinOnePercent(200 + 50 * near + 30 * far),
    peripapillary_inferonasal_um: expectWithinOnePercent(200 - 50 * near - 30 * far),
  });
  expect(
    Object.keys(measureLine(profile, { pattern: 'circle' }).values).filter((name) => name.startsWith('peri')),
  ).toEqual(['peripapillary_global_coverage', 'peripapillary_global_um']);
});
