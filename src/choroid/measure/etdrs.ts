import type { Eye, Point } from '../../formats/scans/acquisition.ts';
import { computeIndexSd, computeUniformMeanSd } from './error-propagation.ts';
import { MAP_PIXEL_UM, type Maps } from './maps.ts';
import { createMeasurement, mergeMeasured, type Measured } from './measurement.ts';
import type { SdLimits } from './profile.ts';
import { createReason, explainRegions } from './reasons.ts';
import { MIN_COVERAGE } from './sectors.ts';

export const ETDRS_RADII_UM = [500, 1500, 3000] as const;

const RINGS = ['central', 'inner', 'outer'] as const;
/** `left` and `right` refer to the fundus picture, and replace nasal and temporal when the eye is unknown. */
const SIDES = ['superior', 'nasal', 'inferior', 'temporal', 'left', 'right'];
const FIELDS = [
  'central',
  ...['inner', 'outer'].flatMap((ring) => [...SIDES.map((side) => `${ring}_${side}`), ring]),
  'all',
];

export const ETDRS_COLUMNS = FIELDS.flatMap((field) =>
  ['um', 'mm3', 'cvi', 'coverage'].map((value) => `etdrs_${field}_${value}`),
);

const SIDE_NAMES = { OD: ['temporal', 'nasal'], OS: ['nasal', 'temporal'], unknown: ['left', 'right'] } as const;

/** A pixel on a diagonal is in two quadrants, and counts half in each. */
function getQuadrants([x, y]: Point, eye?: Eye): string[] {
  const horizontal = Math.abs(x) >= Math.abs(y) ? [SIDE_NAMES[eye ?? 'unknown'][x < 0 ? 0 : 1]] : [];
  return Math.abs(y) >= Math.abs(x) ? [...horizontal, y < 0 ? 'superior' : 'inferior'] : horizontal;
}

/** Sums over a field's pixels. All but `pixels` and `shown` are over the `estimated` ones. */
const createTotals = () => ({ pixels: 0, shown: 0, estimated: 0, thickness: 0, depth: 0, lumen: 0, sd: 0, errors: 0 });

/** Measures the fields of the ETDRS grid centred on `fovea`, which is in map pixels. */
export function measureEtdrsFields(maps: Maps, fovea: Point, limits: SdLimits, eye?: Eye): Measured {
  const { width, height, oriented, estimates } = maps;
  const { thicknessUm, depthUm, cvi } = estimates ?? maps;
  const totals = new Map<string, ReturnType<typeof createTotals>>();
  function addPixel(field: string, weight: number, pixelIndex: number): void {
    const total = totals.getOrInsertComputed(field, createTotals);
    total.pixels += weight;
    if (Number.isFinite(maps.thicknessUm[pixelIndex]! + maps.depthUm[pixelIndex]!)) total.shown += weight;
    if (!Number.isFinite(thicknessUm[pixelIndex]! + depthUm[pixelIndex]!)) return;
    total.estimated += weight;
    total.thickness += weight * thicknessUm[pixelIndex]!;
    total.depth += weight * depthUm[pixelIndex]!;
    total.sd += weight * (estimates?.sdUm[pixelIndex] ?? NaN);
    if (depthUm[pixelIndex] === 0) return;
    total.lumen += weight * depthUm[pixelIndex]! * (cvi?.[pixelIndex] ?? NaN);
    total.errors += weight * depthUm[pixelIndex]! * (estimates?.vesselErrorRates[pixelIndex] ?? NaN);
  }

  const radiusPx = ETDRS_RADII_UM[2] / MAP_PIXEL_UM;
  for (let y = 0.5 - radiusPx; y < radiusPx; y++) {
    for (let x = 0.5 - radiusPx; x < radiusPx; x++) {
      const ring = RINGS[ETDRS_RADII_UM.findIndex((radius) => Math.sqrt(x * x + y * y) * MAP_PIXEL_UM < radius)];
      if (!ring) continue;
      const [column, row] = [Math.floor(fovea[0] + x), Math.floor(fovea[1] + y)];
      const pixelIndex = column >= 0 && column < width && row >= 0 && row < height ? row * width + column : -1;
      addPixel('all', 1, pixelIndex);
      addPixel(ring, 1, pixelIndex);
      const sides = oriented && ring !== 'central' ? getQuadrants([x, y], eye) : [];
      for (const side of sides) addPixel(`${ring}_${side}`, 1 / sides.length, pixelIndex);
    }
  }

  const measurements: Measured['measurements'] = {};
  const lowCoverageFields: string[] = [];
  const uncertainThicknessFields: string[] = [];
  const unclearVesselFields: string[] = [];
  const uncertainCviFields: string[] = [];
  for (const field of FIELDS.filter((name) => totals.has(name))) {
    const { pixels, shown, estimated, thickness, depth, lumen, sd, errors } = totals.get(field)!;
    measurements[`etdrs_${field}_coverage`] = createMeasurement(shown / pixels);
    if (estimated / pixels < MIN_COVERAGE) {
      lowCoverageFields.push(field);
      continue;
    }
    // Errors are taken to average out as they do along one side of a square with the field's area.
    const sdUm = (sd / estimated) * computeUniformMeanSd(Math.sqrt(pixels) * MAP_PIXEL_UM);
    const cviSd = computeIndexSd('cvi', sdUm / (depth / estimated), errors / depth);
    const toVolume = (meanDepthUm: number) => (meanDepthUm * pixels * MAP_PIXEL_UM ** 2) / 1e9;
    const reasonCode = sdUm > limits.thicknessUm ? 'thickness_uncertain' : undefined;
    const isCviUncertain = !reasonCode && !Number.isNaN(lumen) && cviSd > limits.index;
    measurements[`etdrs_${field}_um`] = { value: thickness / estimated, sd: sdUm, reasonCode };
    measurements[`etdrs_${field}_mm3`] = { value: toVolume(depth / estimated), sd: toVolume(sdUm), reasonCode };
    measurements[`etdrs_${field}_cvi`] = {
      value: lumen / depth,
      sd: cviSd,
      reasonCode: isCviUncertain ? 'cvi_uncertain' : reasonCode,
    };
    if (reasonCode) uncertainThicknessFields.push(field);
    if (isCviUncertain) uncertainCviFields.push(field);
    if (cvi && Number.isNaN(lumen)) unclearVesselFields.push(field);
  }
  return mergeMeasured(
    { measurements, reasons: [] },
    !oriented &&
      createReason(
        'orientation_unknown',
        'It is not known which frame is superior, so the rings are not divided. Give first_frame in a manifest.',
      ),
    oriented &&
      !eye &&
      createReason('eye_unknown', 'The eye is unknown, so left and right are not named nasal and temporal.'),
    explainRegions('low_coverage', 'Too little of these ETDRS fields was measured', lowCoverageFields),
    explainRegions(
      'thickness_uncertain',
      'The thickness is too uncertain in these ETDRS fields',
      uncertainThicknessFields,
    ),
    explainRegions('vessels_unclear', 'The vessels are not clear in part of these ETDRS fields', unclearVesselFields),
    explainRegions('cvi_uncertain', 'The vascularity index is too uncertain in these ETDRS fields', uncertainCviFields),
  );
}
