import type { Eye } from '../../formats/scans/acquisition.ts';
import { mean } from '../../statistics/descriptive.ts';
import { computeColumnSd } from './column-errors.ts';
import { computeMeanSd } from './error-propagation.ts';
import { createMeasurement, mergeMeasured, type Measured } from './measurement.ts';
import { getEstimates, getSdLimits, type Profile } from './profile.ts';
import { createReason, explainRegions } from './reasons.ts';

/** A field's values are withheld if a smaller fraction of its area has an estimate. */
export const MIN_COVERAGE = 0.9;

/** Degrees along a circle that starts on the temporal side and continues through superior, in either eye. */
const SECTORS = {
  temporal: [-45, 45],
  superotemporal: [45, 90],
  superonasal: [90, 135],
  nasal: [135, 225],
  inferonasal: [225, 270],
  inferotemporal: [270, 315],
  global: [0, 360],
} as const;

export const SECTOR_COLUMNS = Object.keys(SECTORS).flatMap((name) => [
  `peripapillary_${name}_um`,
  `peripapillary_${name}_coverage`,
]);

/** `profile` must have a scale. */
export function measureSectors(profile: Profile, eye?: Eye): Measured {
  const { errors, span: [firstColumn, endColumn] = [0, profile.choroid.length] } = profile;
  const sdRows = errors && computeColumnSd(errors, 'choroid', 'peripapillarySector');
  const columnCount = endColumn - firstColumn;
  const measurements: Measured['measurements'] = {};
  const lowCoverageSectors: string[] = [];
  const uncertainSectors: string[] = [];
  for (const [name, [from, to]] of Object.entries(SECTORS)) {
    if (!eye && name !== 'global') continue;
    const getDegrees = (x: number) => ((360 * (x - firstColumn + 0.5)) / columnCount - from + 360) % 360;
    // Sorted by angle, because the temporal sector wraps around the scan's ends.
    const columns = Array.from({ length: columnCount }, (_, index) => firstColumn + index)
      .filter((x) => getDegrees(x) < to - from)
      .toSorted((a, b) => getDegrees(a) - getDegrees(b));
    const selectColumns = (series: Float64Array) => Float64Array.from(columns, (x) => series[x]!);
    const getCoverage = (values: Float64Array) => values.filter(Number.isFinite).length / columns.length;
    measurements[`peripapillary_${name}_coverage`] = createMeasurement(
      getCoverage(selectColumns(profile.thicknessUm!)),
    );

    const thicknessUm = selectColumns(getEstimates(profile).thicknessUm!);
    if (!(getCoverage(thicknessUm) >= MIN_COVERAGE)) {
      lowCoverageSectors.push(name);
      continue;
    }
    const sd = sdRows
      ? errors.spacingUm.y * computeMeanSd(thicknessUm, selectColumns(sdRows), errors.spacingUm.x)
      : NaN;
    const isUncertain = sd > getSdLimits(profile).thicknessUm;
    if (isUncertain) uncertainSectors.push(name);
    measurements[`peripapillary_${name}_um`] = {
      value: mean([...thicknessUm].filter(Number.isFinite)),
      sd,
      reasonCode: isUncertain ? 'thickness_uncertain' : undefined,
    };
  }
  return mergeMeasured(
    { measurements, reasons: [] },
    !eye && createReason('eye_unknown', 'The eye is unknown, so the sectors are not named.'),
    explainRegions('low_coverage', 'Too little choroid was found in these sectors', lowCoverageSectors),
    explainRegions('thickness_uncertain', 'The thickness is too uncertain in these sectors', uncertainSectors),
  );
}
