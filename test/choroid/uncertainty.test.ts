import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import type { Correction, Edit } from '../../src/choroid/correction.ts';
import { createFrameEvidence, serializeForReview, type FrameEvidence } from '../../src/choroid/frame-evidence.ts';
import type { FrameMetadata } from '../../src/choroid/frame-metadata.ts';
import { fuseEvidence, type EvidenceSources } from '../../src/choroid/fuse-evidence.ts';
import { CALIBRATION } from '../../src/choroid/measure/calibration.ts';
import { computeUniformMeanSd } from '../../src/choroid/measure/error-propagation.ts';
import { measureFrame } from '../../src/choroid/measure/measure-frame.ts';
import { REASON_CODES } from '../../src/choroid/measure/reasons.ts';
import { WITHHELD, type Segmentation } from '../../src/choroid/scan.ts';
import type { Row } from '../../src/formats/csv.ts';
import { getFrameOutcome } from '../../src/results/acquisition-items.ts';
import { correctionSchema } from '../../src/results/corrections/correction-files.ts';
import { decodeEvidence, encodeEvidence } from '../../src/results/evidence/evidence-codec.ts';
import { renderProfileFile } from '../../src/results/result-files.ts';
import { createAcquisitionRows } from '../../src/results/tables/acquisition-rows.ts';
import { listEstimateRows } from '../../src/results/tables/estimate-rows.ts';
import { ACQUISITION_COLUMNS } from '../../src/results/tables/result-columns.ts';
import { generatePlane } from '../support/planes.ts';

const { sdFactors, boundarySdFloorUm, maxSd, indexTerms, reviewer } = CALIBRATION;

const [WIDTH, HEIGHT, FOVEA] = [301, 160, 150];
const SCALE = { x: 20, y: 4 };
const METADATA: FrameMetadata = { source: 'a', frame: 0, firstFrame: 0, frameCount: 1, pattern: 'line', scale: SCALE };
/** An SD in rows that is far over the limit. */
const LARGE_SD = (4 * maxSd.thicknessUm) / SCALE.y;

interface Scene {
  /** Columns in which the CSI is withheld and has `LARGE_SD`. Elsewhere every boundary has an SD of 0.5 rows. */
  isUnclear?(x: number): boolean;
  vesselErrorRate?: number;
  overrides?: Partial<Segmentation>;
}

const createSeries = (getValue: (x: number) => number) => Float64Array.from({ length: WIDTH }, (_, x) => getValue(x));
const VESSELS = generatePlane(WIDTH, HEIGHT, (_, y) => (y % 5 < 3 ? 230 : 20));

/** A retina of 240 um over a choroid of 280 um, of which 60% is lumen. */
function createEvidence({ isUnclear = () => false, vesselErrorRate = 0.02, overrides }: Scene = {}): FrameEvidence {
  const estimates = { ilm: createSeries(() => 10), bm: createSeries(() => 70), csi: createSeries(() => 140) };
  const smallSd = createSeries(() => 0.5);
  const segmentation: Segmentation = {
    width: WIDTH,
    height: HEIGHT,
    boundaries: { ...estimates, csi: estimates.csi.map((row, x) => (isUnclear(x) ? NaN : row)) },
    withheld: Uint8Array.from(smallSd, (_, x) => (isUnclear(x) ? WITHHELD.csi : 0)),
    uncertainty: {
      estimates,
      sd: { ilm: smallSd, bm: smallSd, csi: createSeries((x) => (isUnclear(x) ? LARGE_SD : 0.5)) },
      vesselErrorRates: createSeries(() => vesselErrorRate),
    },
    vessels: VESSELS,
    fovea: { column: FOVEA, weight: 10 },
    targets: ['retina', 'choroid', 'vessels'],
    ...overrides,
  };
  return decodeEvidence(encodeEvidence(createFrameEvidence(segmentation, [0, WIDTH])));
}

function measureFrames(frames: [EvidenceSources, Partial<FrameMetadata>][]) {
  const measuredFrames = frames.map(([sources, overrides]) => {
    const metadata = { ...METADATA, ...overrides };
    return { metadata, ...getFrameOutcome(measureFrame(VESSELS, fuseEvidence(sources), 'vertical', metadata.scale)) };
  });
  const result = createAcquisitionRows(measuredFrames, { source: 'a' }, { width: 3000, thickness: 'vertical' });
  const estimates = listEstimateRows({ rows: { measurements: result.frames }, records: [result.record] });
  expect(ACQUISITION_COLUMNS).toEqual(expect.arrayContaining(Object.keys(result.acquisition)));
  return { row: result.acquisition, estimates };
}

const measureScene = (scene?: Scene, metadata: Partial<FrameMetadata> = {}) =>
  measureFrames([[{ evidence: createEvidence(scene) }, metadata]]);

/** The correction passes through JSON and its schema, as a stored one does. */
function measureReview(scene: Scene, ...edits: Edit[]) {
  const correction: Correction = { automatic: serializeForReview(createEvidence(scene)), edits, verdict: 'accepted' };
  return measureFrames([[{ correction: correctionSchema.parse(JSON.parse(JSON.stringify(correction))) }, {}]]);
}

const createCsiEdit = (kind: 'line' | 'unclear' | 'absent', from: number, to: number, row = 140): Edit => ({
  kind,
  boundary: 'csi',
  points: [
    [from + 0.5, row],
    [to + 0.5, row],
  ],
});
const listMeasurements = (estimates: Row[]) => estimates.map(({ measurement }) => measurement);
const isNearFovea = (x: number) => Math.abs(x - FOVEA) < 100;
const COLUMN_SD_UM = Math.SQRT2 * Math.hypot(0.5 * SCALE.y, boundarySdFloorUm);

describe('a line scan', () => {
  test('with uniform errors has the SDs of the closed forms', () => {
    const meanSd = sdFactors.meanThickness * COLUMN_SD_UM * computeUniformMeanSd(3000);
    const { cvi, cviNiblack } = indexTerms;
    const cviSd = sdFactors.cvi * Math.hypot(cvi.floor, cvi.perErrorRate * 0.02, (cvi.perRelativeSd * meanSd) / 280);
    const scanSd = sdFactors.scanMeanThickness * COLUMN_SD_UM * computeUniformMeanSd(WIDTH * SCALE.x);
    const expected = {
      subfoveal_thickness_sd_um: sdFactors.subfovealThickness * COLUMN_SD_UM,
      subfoveal_thickness_sd_px: (sdFactors.subfovealThickness * COLUMN_SD_UM) / SCALE.y,
      subfoveal_retina_sd_um: sdFactors.subfovealRetina * COLUMN_SD_UM,
      mean_retina_sd_um: sdFactors.meanRetina * COLUMN_SD_UM * computeUniformMeanSd(3000),
      mean_thickness_sd_um: meanSd,
      area_sd_mm2: 0.003 * meanSd,
      cvi_sd: cviSd,
      cvi_niblack_sd: sdFactors.cviNiblack * Math.hypot(cviNiblack.floor, (cviNiblack.perRelativeSd * meanSd) / 280),
      luminal_area_sd_mm2: sdFactors.luminalOrStromalArea * Math.hypot(0.6 * 0.003 * meanSd, 0.84 * cviSd),
      stromal_area_sd_mm2: sdFactors.luminalOrStromalArea * Math.hypot(0.4 * 0.003 * meanSd, 0.84 * cviSd),
      luminal_stromal_ratio_sd: (sdFactors.luminalStromalRatio * cviSd) / 0.16,
      scan_mean_thickness_sd_um: scanSd,
      scan_area_sd_px: (WIDTH * scanSd) / SCALE.y,
    };
    const { row, estimates } = measureScene();
    expect(row).toMatchObject({ status: 'ok', reason_code: '', quality_control: 'on', mean_thickness_um: 280 });
    for (const [column, sd] of Object.entries(expected)) expect(Number(row[column]) / sd, column).toBeCloseTo(1, 2);
    expect(estimates).toEqual([]);
  });

  test('with a short shadow at the fovea keeps its means, and lists the subfoveal estimate', () => {
    const scene = { isUnclear: (x: number) => Math.abs(x - FOVEA) < 3 };
    const { row, estimates } = measureScene(scene);
    expect(row).toMatchObject({ status: 'partial', reason_code: 'thickness_uncertain', mean_thickness_um: 280 });
    expect(row.cvi).toBeCloseTo(0.6, 9);
    expect(row.scan_coverage).toBe(296 / WIDTH);
    expect(row.mean_thickness_sd_um).toBeGreaterThan(Number(measureScene().row.mean_thickness_sd_um));
    expect(Object.keys(row).filter((column) => column.startsWith('subfoveal_thickness'))).toEqual([]);
    expect(estimates).toMatchObject([
      { measurement: 'subfoveal_thickness_px', estimate: 70 },
      {
        source: 'a',
        frame: 0,
        measurement: 'subfoveal_thickness_um',
        estimate: 280,
        reason_code: 'thickness_uncertain',
      },
    ]);

    const { profile } = measureFrame(VESSELS, fuseEvidence({ evidence: createEvidence(scene) }), 'vertical', SCALE);
    const lines = String(renderProfileFile(profile, SCALE).contents).split('\n');
    expect(lines[0]).toMatch(/,withheld,csi_sd_px,thickness_sd_px,thickness_sd_um$/);
    expect(lines[FOVEA + 1]).toMatch(/^150,,,240,60,csi(,[\d.]+){3}$/);
  });

  test('withholds the values that derive from an uncertain one', () => {
    const vesselColumns = ['luminal_area_mm2', 'stromal_area_mm2', 'luminal_stromal_ratio', 'cvi', 'cvi_niblack'];
    const unclearCsi = measureScene({ isUnclear: isNearFovea });
    expect(listMeasurements(unclearCsi.estimates)).toEqual(expect.arrayContaining(['area_mm2', ...vesselColumns]));
    expect(unclearCsi.row).toMatchObject({ reason_code: 'thickness_uncertain', mean_retina_um: 240 });

    const unclearVessels = measureScene({ vesselErrorRate: 0.5 });
    expect(listMeasurements(unclearVessels.estimates)).toEqual(vesselColumns);
    expect(unclearVessels.row).toMatchObject({ reason_code: 'cvi_uncertain', area_mm2: 0.84 });
    for (const { row } of [unclearCsi, unclearVessels])
      for (const column of [...vesselColumns, 'cvi_sd']) expect(row).not.toHaveProperty(column);
  });

  test('without quality control withholds nothing for its SD, and records that', () => {
    const { row, estimates } = measureScene({ isUnclear: isNearFovea, overrides: { qualityControl: 'off' } });
    expect(row).toMatchObject({ status: 'ok', quality_control: 'off', subfoveal_thickness_um: 280 });
    expect(row.subfoveal_thickness_sd_um).toBeGreaterThan(maxSd.thicknessUm);
    expect(estimates).toEqual([]);
  });

  test('without any clear CSI fails, and keeps its estimates', () => {
    const { row, estimates } = measureScene({ isUnclear: () => true });
    expect(row).toMatchObject({ status: 'failed', reason_code: 'csi_unclear', quality_control: 'on' });
    expect(row).not.toHaveProperty('subfoveal_retina_um');
    expect(estimates).toContainEqual(
      expect.objectContaining({ measurement: 'mean_thickness_um', estimate: 280, reason_code: 'csi_unclear' }),
    );
  });

  test('without an uncertainty has no SD, and no mean across a gap', () => {
    const { row, estimates } = measureScene({ isUnclear: (x) => x === 140, overrides: { uncertainty: undefined } });
    expect(row).toMatchObject({ reason_code: 'csi_unclear', subfoveal_thickness_um: 280 });
    expect(Object.keys(row).filter((column) => /_sd|^mean_thickness/.test(column))).toEqual([]);
    expect(estimates).toEqual([]);
  });

  test.each([1, 0.5])('without a scale has the same limit when its rows are resized by %d', (factor) => {
    const limitRows = (60 * maxSd.thicknessUm) / CALIBRATION.assumedSizeUm.retina / sdFactors.subfovealThickness;
    const measureWithSd = (csiSd: number) => {
      const createLine = (rows: number) => createSeries(() => factor * rows);
      const estimates = { ilm: createLine(10), bm: createLine(70), csi: createLine(140) };
      const sd = { ilm: createLine(0), bm: createLine(0), csi: createLine(csiSd) };
      const overrides = { boundaries: estimates, uncertainty: { estimates, sd } };
      return measureScene({ overrides }, { scale: undefined }).row;
    };
    expect(measureWithSd(0.9 * limitRows).subfoveal_thickness_px).toBe(70 * factor);
    expect(measureWithSd(1.1 * limitRows).subfoveal_thickness_px).toBeUndefined();
    expect(Object.keys(measureWithSd(1)).filter((column) => column.endsWith('sd_um'))).toEqual([]);
  });
});

describe('a review', () => {
  test.each<[string, Scene]>([
    ['clear', {}],
    ['partly withheld', { isUnclear: (x) => x > 140 && x < 170 }],
    ['failed', { isUnclear: () => true }],
  ])('that accepts a %s frame gives the values and estimates of the run', (_, scene) => {
    const { row, estimates } = measureScene(scene);
    expect(measureReview(scene)).toEqual({ row: { ...row, reason: expect.any(String) }, estimates });
  });

  test("gives a drawn CSI the reviewer's SD, whatever the model's", () => {
    const { row, estimates } = measureReview({ isUnclear: () => true }, createCsiEdit('line', 0, WIDTH, 130));
    expect(row).toMatchObject({ status: 'ok', subfoveal_thickness_um: 240, mean_thickness_um: 240 });
    expect(row.subfoveal_thickness_sd_um).toBeCloseTo(Math.SQRT2 * reviewer.boundarySdUm, 9);
    expect(estimates).toEqual([]);
  });

  test.each([
    ['unclear', 'csi_unclear'],
    ['absent', 'boundary_absent'],
  ] as const)('leaves no estimate where the CSI is marked %s', (kind, reasonCode) => {
    const { row, estimates } = measureReview({ isUnclear: (x) => x === FOVEA }, createCsiEdit(kind, FOVEA, FOVEA));
    expect(row.reason_code).toBe(reasonCode);
    expect([row.subfoveal_thickness_um, row.mean_thickness_um]).toEqual([undefined, undefined]);
    expect(estimates).toEqual([]);
  });

  test('leaves no estimate of a withheld CSI that a drawn BM crosses', () => {
    const edit = { ...createCsiEdit('line', 140, 160, 150), boundary: 'bm' } as Edit;
    expect(listMeasurements(measureReview({ isUnclear: isNearFovea }, edit).estimates)).not.toContain('area_mm2');
  });

  test('that marks the vessels gives an index that the model withheld', () => {
    const { row } = measureReview({ vesselErrorRate: 0.5 }, { kind: 'rest-is-stroma' });
    expect(row).toMatchObject({ status: 'ok', cvi: expect.closeTo(0.6, 9) });
  });
});

test('a peripapillary sector is withheld by its own SD', () => {
  const { row, estimates } = measureScene({ isUnclear: (x) => x < 30 || x > 270 }, { pattern: 'circle', eye: 'OD' });
  expect(row).toMatchObject({ peripapillary_nasal_um: 280, reason: expect.stringContaining('sectors: temporal') });
  expect(Number(row.peripapillary_nasal_sd_um)).toBeCloseTo(
    sdFactors.peripapillarySector * COLUMN_SD_UM * computeUniformMeanSd((WIDTH * SCALE.x) / 4),
    1,
  );
  expect(estimates).toContainEqual(
    expect.objectContaining({
      frame: undefined,
      first_frame: 0,
      measurement: 'peripapillary_temporal_um',
      estimate: 280,
    }),
  );
});

test('an ETDRS field is withheld by its own SD', () => {
  const { row, estimates } = measureFrames(
    [0, 1, 2].map((frame) => [
      { evidence: createEvidence({ isUnclear: (x) => x > 226, overrides: frame === 1 ? {} : { fovea: undefined } }) },
      {
        pattern: 'volume',
        frame,
        frameCount: 3,
        offsetUm: 3100 * frame,
        eye: 'OD',
        manifest: { file: '', line: 2, others: {}, firstFrame: 'superior' },
      },
    ]),
  );
  const centralSd = sdFactors.etdrsField * COLUMN_SD_UM * computeUniformMeanSd(500 * Math.sqrt(Math.PI));
  expect(row).toMatchObject({
    etdrs_central_um: expect.closeTo(280, 3),
    etdrs_central_sd_um: expect.closeTo(centralSd, 2),
    etdrs_central_sd_mm3: expect.closeTo((centralSd * Math.PI) / 4000, 4),
    etdrs_central_cvi_sd: expect.any(Number),
    etdrs_outer_temporal_um: expect.closeTo(280, 3),
  });
  expect(row).not.toHaveProperty('etdrs_outer_nasal_um');
  expect(listMeasurements(estimates)).toEqual(
    expect.arrayContaining(['etdrs_outer_nasal_um', 'etdrs_outer_nasal_mm3', 'etdrs_outer_nasal_cvi']),
  );
});

test('docs/measurements.md defines each reason code, and quotes the limits', () => {
  const page = readFileSync(new URL('../../docs/measurements.md', import.meta.url), 'utf8');
  const section = page.slice(page.indexOf('## Reason codes'), page.indexOf('## The fovea'));
  expect(Array.from(section.matchAll(/^\| `(\w+)`/gm), ([, code]) => code)).toEqual(REASON_CODES);
  expect(page).toMatch(new RegExp(`Any thickness +\\| ${maxSd.thicknessUm} um`));
  expect(page).toMatch(new RegExp(`\`cvi\` +\\| ${maxSd.index} `));
});
