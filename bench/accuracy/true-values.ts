// The definitions of docs/measurements.md, applied to labels. Independent of src/choroid/measure, which they check.
import { extractBoundaries } from '../../src/choroid/labelled-boundaries.ts';
import { FOVEA, VESSEL, VESSELS_KNOWN } from '../../src/choroid/labels.ts';
import type { Scale } from '../../src/formats/scale.ts';
import type { Plane } from '../../src/imaging/plane.ts';
import { mean } from '../../src/statistics/descriptive.ts';
import { omitNaN } from './statistics.ts';

const WIDTH_UM = 3000;

/** Each array has an element for each column, in pixels, or NaN where the labels do not determine it. */
export interface TrueProfile {
  csi: number[];
  thickness: number[];
  retina: number[];
  lumen: number[];
  /** NaN if the scan does not pass through the fovea. */
  foveaColumn: number;
}

export function computeTrueProfile(labels: Plane): TrueProfile {
  const { width, pixels } = labels;
  const { ilm, bm, csi } = extractBoundaries(labels);
  const thickness = Array.from(csi, (row, x) => row - bm[x]!);
  const lumen = thickness.map((rowCount, x) => {
    let vesselCount = Number.isNaN(rowCount) ? NaN : 0;
    for (let y = bm[x]!; y < csi[x]!; y++) {
      const label = pixels[y * width + x]!;
      if (!(label & VESSELS_KNOWN)) return NaN;
      if (label & VESSEL) vesselCount++;
    }
    return vesselCount;
  });
  const foveaColumns = new Set<number>();
  for (let index = 0; index < pixels.length; index++) if (pixels[index]! & FOVEA) foveaColumns.add(index % width);
  return {
    csi: [...csi],
    thickness,
    retina: Array.from(bm, (row, x) => row - ilm[x]!),
    lumen,
    foveaColumn: mean([...foveaColumns]),
  };
}

/** The mean over `centre` +- `halfWidth`, where column x spans x +- 0.5. NaN if that range leaves `values`. */
function computeWindowMean(values: number[], centre: number, halfWidth: number): number {
  const [start, end] = [centre + 0.5 - halfWidth, centre + 0.5 + halfWidth];
  let total = 0;
  for (let x = Math.floor(start); x < end; x++)
    total += (values[x] ?? NaN) * (Math.min(end, x + 1) - Math.max(start, x));
  return total / (end - start);
}

/** True values by their column in measurements.csv. NaN where the labels do not determine one. */
export function computeTrueValues({ thickness, retina, lumen, foveaColumn }: TrueProfile, scale: Scale) {
  const getSubfovealUm = (values: number[]) => (values[Math.round(foveaColumn)] ?? NaN) * scale.y;
  const getMeanUm = (values: number[]) => computeWindowMean(values, foveaColumn, WIDTH_UM / 2 / scale.x) * scale.y;
  const area = (getMeanUm(thickness) * WIDTH_UM) / 1e6;
  const luminalArea = (getMeanUm(lumen) * WIDTH_UM) / 1e6;
  return {
    subfoveal_thickness_um: getSubfovealUm(thickness),
    mean_thickness_um: getMeanUm(thickness),
    scan_mean_thickness_um: mean(omitNaN(thickness)) * scale.y,
    area_mm2: area,
    luminal_area_mm2: luminalArea,
    stromal_area_mm2: area - luminalArea,
    luminal_stromal_ratio: luminalArea / (area - luminalArea),
    cvi: luminalArea / area,
    subfoveal_retina_um: getSubfovealUm(retina),
    mean_retina_um: getMeanUm(retina),
  };
}
