import type { Scale } from '../../formats/scale.ts';
import { mean, sum } from '../../statistics/descriptive.ts';
import { WITHHELD } from '../scan.ts';
import { CALIBRATION, type SdKind } from './calibration.ts';
import { computeColumnSd } from './column-errors.ts';
import { computeIndexSd, computeMeanSd, computeSumSd } from './error-propagation.ts';
import { createMeasurement, mergeMeasured, type Measured } from './measurement.ts';
import { getEstimates, getSdLimits, interpolateAt, type Profile } from './profile.ts';
import { createReason, type Reason } from './reasons.ts';

export const FOVEAL_COLUMNS = [
  'subfoveal_thickness_um',
  'mean_thickness_um',
  'area_mm2',
  'luminal_area_mm2',
  'stromal_area_mm2',
  'luminal_stromal_ratio',
  'cvi',
  'cvi_niblack',
  'subfoveal_retina_um',
  'mean_retina_um',
  'subfoveal_thickness_px',
  'subfoveal_retina_px',
];
export const WHOLE_SCAN_COLUMNS = ['scan_mean_thickness_um', 'scan_mean_thickness_px', 'scan_area_px', 'scan_coverage'];

type Layer = 'choroid' | 'retina';

const getFiniteValues = (values?: Float64Array) => [...(values ?? [])].filter(Number.isFinite);

/** Columns without an estimate are often the thickest, so a mean that omits a larger fraction would be biased low. */
const MAX_WITHHELD_FRACTION = 0.1;

/** Returns the reason to withhold a thickness of `layer` whose SD is `sdRows`, if there is one. */
function checkThicknessSd(profile: Profile, layer: Layer, sdRows: number, location: string): Reason | undefined {
  if (!(sdRows * (profile.errors?.spacingUm.y ?? NaN) > getSdLimits(profile).thicknessUm)) return undefined;
  return layer === 'choroid'
    ? createReason('thickness_uncertain', `The choroid's thickness is too uncertain ${location}.`)
    : createReason('retina_uncertain', `The retina's thickness is too uncertain ${location}.`);
}

/** Measures over every column that has an estimate of both BM and the CSI. These values need no fovea. */
export function measureWholeScan(profile: Profile): Measured {
  const { errors, span = [0, profile.choroid.length] } = profile;
  const { choroid, thicknessUm, withheld } = getEstimates(profile);
  const rows = getFiniteValues(choroid);
  const coverage = createMeasurement(getFiniteValues(profile.choroid).length / (span[1] - span[0]));
  const withheldCount = withheld?.filter((bits) => bits & (WITHHELD.bm | WITHHELD.csi)).length ?? 0;
  const withheldFraction = withheldCount / (withheldCount + rows.length);
  if (withheldFraction > MAX_WITHHELD_FRACTION) {
    const text = `The choroid is not clear in ${Math.round(100 * withheldFraction)}% of its columns.`;
    return { measurements: { scan_coverage: coverage }, reasons: [createReason('low_coverage', text)] };
  }
  const sdRows = errors
    ? computeMeanSd(choroid, computeColumnSd(errors, 'choroid', 'scanMeanThickness'), errors.spacingUm.x)
    : NaN;
  const sdUm = errors && thicknessUm ? sdRows * errors.spacingUm.y : NaN;
  const reason = checkThicknessSd(profile, 'choroid', sdRows, 'over the whole scan');
  return {
    measurements: {
      scan_coverage: coverage,
      scan_mean_thickness_um: createMeasurement(mean(getFiniteValues(thicknessUm)), sdUm, reason),
      scan_mean_thickness_px: createMeasurement(mean(rows), sdRows, reason),
      scan_area_px: createMeasurement(sum(rows), sdRows * rows.length, reason),
    },
    reasons: reason ? [reason] : [],
  };
}

/** The union of the WITHHELD flags of the boundaries that have no estimate between the columns `from` and `to`. */
const getWithheldBits = (profile: Profile, from: number, to: number): number =>
  getEstimates(profile)
    .withheld?.subarray(Math.max(0, Math.floor(from)), Math.ceil(to) + 1)
    .reduce((all, bits) => all | bits, 0) ?? 0;

/** `bits` is a union of WITHHELD flags. */
function explainMissingChoroid(bits: number, location: string): Reason {
  if (bits & WITHHELD.bm) return createReason('bm_unclear', `BM is not clear ${location}.`);
  return bits & WITHHELD.csi
    ? createReason('csi_unclear', `The CSI is not clear, or is out of the frame, ${location}.`)
    : createReason('boundary_absent', `BM or the CSI is absent ${location}.`);
}

const explainMissingIlm = (bits: number, location: string): Reason =>
  bits & WITHHELD.ilm
    ? createReason('ilm_unclear', `The ILM is not clear ${location}.`)
    : createReason('boundary_absent', `The ILM is absent ${location}.`);

/** For each column that overlaps [from, to], `value` times the overlap. */
function weightColumns(from: number, to: number, value: (x: number) => number): number[] {
  const weighted = [];
  for (let x = Math.floor(from + 0.5); x - 0.5 < to; x++)
    weighted.push(value(x) * (Math.min(to, x + 0.5) - Math.max(from, x - 0.5)));
  return weighted;
}

/** The mean of `value` over [from, to]. NaN if any value is NaN. */
const averageOverColumns = (from: number, to: number, value: (x: number) => number): number =>
  weightColumns(from, to, value).reduce((total, term) => total + term, 0) / (to - from);

function explainMissingCvi(profile: Profile, isUnmarked: boolean): Reason | undefined {
  if (profile.lumen) {
    return isUnmarked
      ? createReason('vessels_unmarked', 'The vessels are not marked in part of the width.')
      : undefined;
  }
  return profile.vesselsUnclear
    ? createReason('vessels_unclear', 'The vessels are not clear.')
    : createReason('vessels_not_predicted', 'The model does not predict vessels.');
}

function measureWithinWidth(profile: Profile, fovea: number, scale: Scale, widthUm: number): Measured {
  const { errors, vesselsUnclear } = profile;
  const { choroid, retina, thicknessUm, lumen, niblackLumen } = getEstimates(profile);
  const [from, to] = [fovea - widthUm / 2 / scale.x, fovea + widthUm / 2 / scale.x];
  if (from < -0.5 || to > choroid.length - 0.5)
    return mergeMeasured(
      createReason('width_out_of_frame', `The width of ${widthUm} um does not fit around the fovea.`),
    );

  const averageOverWidth = (series: Float64Array) => averageOverColumns(from, to, (x) => series[x]!);
  const [rows, retinaRows, meanThicknessUm] = [
    averageOverWidth(choroid),
    averageOverWidth(retina),
    averageOverWidth(thicknessUm!),
  ];
  const averageOverArea = (fractions?: Float64Array) =>
    fractions ? averageOverColumns(from, to, (x) => choroid[x]! * fractions[x]!) / rows : NaN;
  const toArea = (meanRows: number) => (meanRows * scale.y * widthUm) / 1e6;
  const [area, cvi] = [toArea(rows), averageOverArea(lumen)];

  function computeAverageSd(layer: Layer, kind: SdKind): number {
    if (!errors) return NaN;
    const sds = computeColumnSd(errors, layer, kind);
    const weightedSds = weightColumns(from, to, (x) => sds[x]!);
    return computeSumSd(weightedSds, scale.x) / (to - from);
  }
  const [sdRows, retinaSdRows] = [
    computeAverageSd('choroid', 'meanThickness'),
    computeAverageSd('retina', 'meanRetina'),
  ];
  const cviSd = computeIndexSd('cvi', sdRows / rows, averageOverArea(errors?.vesselErrorRates));
  const niblackSd = computeIndexSd('cviNiblack', sdRows / rows, 0);
  const { luminalOrStromalArea: areaFactor, luminalStromalRatio: ratioFactor } = CALIBRATION.sdFactors;
  const computePartSd = (fraction: number) => areaFactor * Math.hypot(fraction * toArea(sdRows), area * cviSd);

  const location = 'within the width';
  const bits = getWithheldBits(profile, from, to);
  const uncertainArea = checkThicknessSd(profile, 'choroid', sdRows, location);
  const missingThickness = Number.isNaN(meanThicknessUm) ? explainMissingChoroid(bits, location) : undefined;
  const areaReason = Number.isNaN(rows) ? missingThickness : uncertainArea;
  const retinaReason =
    Number.isNaN(retinaRows) && !Number.isNaN(rows)
      ? explainMissingIlm(bits, location)
      : checkThicknessSd(profile, 'retina', retinaSdRows, location);
  const checkIndexSd = (sd: number, name: string) =>
    !areaReason && sd > getSdLimits(profile).index
      ? createReason('cvi_uncertain', `${name} is too uncertain.`)
      : undefined;
  const missingCvi = explainMissingCvi(profile, rows > 0 && Number.isNaN(cvi));
  const uncertainCvi = missingCvi ? undefined : checkIndexSd(cviSd, 'The vascularity index');
  const cviReason = missingCvi ?? areaReason ?? uncertainCvi;
  // Where the model cannot separate the vessels from the stroma, a threshold divides only noise.
  const unclearNiblack =
    vesselsUnclear && lumen
      ? createReason('vessels_unclear', "The vessels are not clear enough for Niblack's threshold.")
      : undefined;
  const niblackReason = vesselsUnclear
    ? (unclearNiblack ?? missingCvi)
    : (areaReason ?? uncertainCvi ?? checkIndexSd(niblackSd, "Niblack's index"));

  const measurements = {
    mean_thickness_um: createMeasurement(meanThicknessUm, sdRows * scale.y, missingThickness ?? uncertainArea),
    area_mm2: createMeasurement(area, toArea(sdRows), areaReason),
    luminal_area_mm2: createMeasurement(area * cvi, computePartSd(cvi), cviReason),
    stromal_area_mm2: createMeasurement(area * (1 - cvi), computePartSd(1 - cvi), cviReason),
    luminal_stromal_ratio: createMeasurement(cvi / (1 - cvi), (ratioFactor * cviSd) / (1 - cvi) ** 2, cviReason),
    cvi: createMeasurement(cvi, cviSd, cviReason),
    cvi_niblack: createMeasurement(vesselsUnclear ? NaN : averageOverArea(niblackLumen), niblackSd, niblackReason),
    mean_retina_um: createMeasurement(retinaRows * scale.y, retinaSdRows * scale.y, retinaReason),
  };
  return mergeMeasured(
    { measurements, reasons: [] },
    missingThickness,
    areaReason,
    retinaReason,
    cviReason,
    niblackReason,
  );
}

function measureAtFovea(profile: Profile, fovea: number, scale?: Scale): Measured {
  const { errors } = profile;
  const estimates = getEstimates(profile);
  const interpolate = (series?: Float64Array) => (series ? interpolateAt(series, fovea) : NaN);
  const [rows, retinaRows] = [interpolate(estimates.choroid), interpolate(estimates.retina)];
  const sdRows = interpolate(errors && computeColumnSd(errors, 'choroid', 'subfovealThickness'));
  const retinaSdRows = interpolate(errors && computeColumnSd(errors, 'retina', 'subfovealRetina'));

  const location = 'at the fovea';
  const bits = getWithheldBits(profile, fovea, fovea);
  const choroidReason = Number.isNaN(rows)
    ? explainMissingChoroid(bits, location)
    : checkThicknessSd(profile, 'choroid', sdRows, location);
  const retinaReason =
    Number.isNaN(retinaRows) && bits & WITHHELD.ilm
      ? explainMissingIlm(bits, location)
      : checkThicknessSd(profile, 'retina', retinaSdRows, location);
  const axialUm = scale?.y ?? NaN;
  const measurements = {
    subfoveal_thickness_px: createMeasurement(rows, sdRows, choroidReason),
    subfoveal_retina_px: createMeasurement(retinaRows, retinaSdRows, retinaReason),
    subfoveal_thickness_um: createMeasurement(interpolate(estimates.thicknessUm), sdRows * axialUm, choroidReason),
    subfoveal_retina_um: createMeasurement(retinaRows * axialUm, retinaSdRows * axialUm, retinaReason),
  };
  return mergeMeasured({ measurements, reasons: [] }, choroidReason, retinaReason);
}

/** Measures at the column `fovea`, and over `widthUm` centred on it. */
export const measureAroundFovea = (
  profile: Profile,
  fovea: number,
  scale: Scale | undefined,
  widthUm: number,
): Measured =>
  mergeMeasured(measureAtFovea(profile, fovea, scale), scale && measureWithinWidth(profile, fovea, scale, widthUm));
