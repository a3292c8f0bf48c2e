import type { Point } from '../../formats/scans/acquisition.ts';
import type { Size } from '../../imaging/plane.ts';
import { computeColumnSd } from './column-errors.ts';
import { getTrackPoint, type EnFaceLayout } from './en-face.ts';
import { getEstimates, type ColumnSeries, type Profile } from './profile.ts';

export const MAP_PIXEL_UM = 20;
/** Larger than any retina. A greater extent means that the frame positions are corrupt. */
const MAX_MAP_EXTENT_UM = 40_000;

interface ChoroidMaps {
  thicknessUm: Float32Array;
  /** Always the vertical thickness, so that its product with an area is a volume. */
  depthUm: Float32Array;
  cvi?: Float32Array;
}

/** En face maps of the choroid in row-major order, with NaN where it is withheld or was not measured. */
export interface Maps extends Size, ChoroidMaps {
  /** The same maps with the estimates of withheld columns. Absent unless every measured frame has an uncertainty. */
  estimates?: ChoroidMaps & { sdUm: Float32Array; vesselErrorRates: Float32Array };
  /** In map pixels, with pixel edges at integers. It lies on a pixel corner, so the ETDRS fields are symmetric. */
  fovea?: Point;
  oriented: boolean;
}

export function drawMaps(
  layout: EnFaceLayout,
  profiles: (Profile | undefined)[],
  axialUm: number,
  fovea?: Point,
): Maps | undefined {
  const ends = layout.tracks.flatMap((track) => [
    getTrackPoint(track, -0.5),
    getTrackPoint(track, 2 * track.centre + 0.5),
  ]);
  const anchor = fovea ?? ends[0]!;
  const [[left, width], [top, height]] = ([0, 1] as const).map((axis) => {
    const pixels = ends.map((end) => (end[axis] - anchor[axis]) / MAP_PIXEL_UM);
    const first = Math.floor(Math.min(...pixels));
    return [first, Math.ceil(Math.max(...pixels)) - first];
  }) as [[number, number], [number, number]];
  if (![width, height].every((side) => side > 0 && side * MAP_PIXEL_UM <= MAX_MAP_EXTENT_UM)) return undefined;

  function sampleMap(selectSeries: (profile: Profile) => Float64Array | undefined): Float32Array {
    const sample = layout.createSampler(profiles.map((profile) => profile && selectSeries(profile)));
    return new Float32Array(width * height).map((_, pixelIndex) =>
      sample([
        anchor[0] + (left + (pixelIndex % width) + 0.5) * MAP_PIXEL_UM,
        anchor[1] + (top + Math.floor(pixelIndex / width) + 0.5) * MAP_PIXEL_UM,
      ]),
    );
  }
  function sampleChoroid(getSeries: (profile: Profile) => ColumnSeries): ChoroidMaps {
    const depthUm = sampleMap((profile) => getSeries(profile).choroid.map((rows) => rows * axialUm));
    const lumenUm = profiles.some((profile) => profile?.lumen)
      ? sampleMap((profile) => {
          const { choroid, lumen } = getSeries(profile);
          return lumen?.map((share, x) => share * choroid[x]! * axialUm);
        })
      : undefined;
    return {
      depthUm,
      thicknessUm: sampleMap((profile) => getSeries(profile).thicknessUm),
      cvi: lumenUm?.map((lumen, pixelIndex) => lumen / depthUm[pixelIndex]!),
    };
  }
  const choroidMaps = sampleChoroid((profile) => profile);
  const estimates = profiles.every((profile) => !profile || profile.errors)
    ? {
        ...(profiles.some((profile) => profile?.estimates) ? sampleChoroid(getEstimates) : choroidMaps),
        sdUm: sampleMap(({ errors }) => computeColumnSd(errors!, 'choroid', 'etdrsField').map((sd) => sd * axialUm)),
        vesselErrorRates: sampleMap(({ errors }) => errors!.vesselErrorRates),
      }
    : undefined;
  return {
    width,
    height,
    ...choroidMaps,
    estimates,
    fovea: fovea && [-left, -top],
    oriented: layout.oriented,
  };
}
