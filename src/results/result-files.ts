import { mkdir } from 'node:fs/promises';
import path from 'node:path';
import { computeColumnSd } from '../choroid/measure/column-errors.ts';
import { drawMapPicture } from '../choroid/measure/map-picture.ts';
import { MAP_PIXEL_UM, type Maps } from '../choroid/measure/maps.ts';
import type { Profile } from '../choroid/measure/profile.ts';
import { drawOverlay } from '../choroid/overlay.ts';
import { BOUNDARY_NAMES, WITHHELD, type Boundaries } from '../choroid/scan.ts';
import { formatColumns } from '../formats/csv.ts';
import { encodeNpy } from '../formats/npy.ts';
import { encodeJpeg, encodePng, encodePngWithOverlay } from '../formats/picture.ts';
import type { Scale } from '../formats/scale.ts';
import type { Plane } from '../imaging/plane.ts';
import { writeFileAtomic } from '../util/atomic-write.ts';
import { getFramePath, type FrameFileKind, type FrameId } from './layout.ts';

export interface ResultFile {
  kind: FrameFileKind;
  contents: string | Buffer;
}

const MAP_STYLES = {
  thickness: { title: 'Choroidal thickness, µm', range: [0, 600] },
  cvi: { title: 'Vascularity index', range: [0, 1] },
} as const;

const formatSeries = (width: number, series: Parameters<typeof formatColumns>[0]): string =>
  formatColumns({ column: Array.from({ length: width }, (_, column) => column), ...series }, width);

/** Renders the files that show a frame's segmentation, automatic or corrected. */
export async function renderSegmentationFiles(
  image: Plane,
  boundaries: Boundaries,
  labels: Plane,
): Promise<ResultFile[]> {
  return [
    { kind: 'boundaries.csv', contents: formatSeries(image.width, boundaries) },
    { kind: 'overlay.jpg', contents: await encodeJpeg(drawOverlay(image, boundaries, labels)) },
    { kind: 'labels.png', contents: await encodePng({ ...labels, channels: 1, samples: labels.pixels }) },
  ];
}

const roundSd = (sd: number) => Math.round(100 * sd) / 100;

export function renderProfileFile(profile: Profile, scale?: Scale): ResultFile {
  const { thicknessUm, choroid, retina, withheld, errors } = profile;
  const thicknessSd = errors && computeColumnSd(errors, 'choroid', 'columnThickness');
  const formatWithheld = (bits: number) => BOUNDARY_NAMES.filter((name) => bits & WITHHELD[name]).join(' ');
  const contents = formatSeries(choroid.length, {
    thickness_um: thicknessUm,
    thickness_px: choroid,
    retina_um: scale && retina.map((rows) => rows * scale.y),
    retina_px: retina,
    withheld: Array.from(withheld ?? [], formatWithheld),
    csi_sd_px: errors && computeColumnSd(errors, 'csi', 'columnCsi').map(roundSd),
    thickness_sd_px: thicknessSd?.map(roundSd),
    thickness_sd_um: scale && thicknessSd?.map((sd) => roundSd(sd * scale.y)),
  });
  return { kind: 'profile.csv', contents };
}

/** Renders each map as a picture and an array, and the JSON file that gives the arrays' geometry. */
export async function renderMapFiles(maps: Maps): Promise<ResultFile[]> {
  const { width, height, fovea, oriented } = maps;
  const geometry = { format: 1, pixelUm: MAP_PIXEL_UM, oriented, fovea: fovea && { x: fovea[0], y: fovea[1] } };
  const files: ResultFile[] = [{ kind: 'map.json', contents: `${JSON.stringify(geometry)}\n` }];
  for (const [name, values] of [
    ['thickness', maps.thicknessUm],
    ['cvi', maps.cvi],
  ] as const) {
    if (!values) continue;
    const { picture, svg } = drawMapPicture(maps, values, MAP_STYLES[name]);
    files.push(
      { kind: `${name}.npy`, contents: encodeNpy(values, height, width) },
      { kind: `${name}.png`, contents: await encodePngWithOverlay(picture, svg) },
    );
  }
  return files;
}

/** Writes and syncs a frame's files, so that they are on disk before the ledger lists them. */
export async function writeResultFiles(outputDirectory: string, frameId: FrameId, files: ResultFile[]): Promise<void> {
  const paths = files.map(({ kind }) => path.join(outputDirectory, getFramePath(frameId, kind)));
  for (const directory of new Set(paths.map((file) => path.dirname(file)))) await mkdir(directory, { recursive: true });
  await Promise.all(files.map(({ contents }, index) => writeFileAtomic(paths[index]!, contents)));
}
