// Earlier releases stored no evidence. This module converts their output files into it, and is the only code that
// reads those files back. It writes nothing, so it needs neither the lock nor a writable directory.
import { existsSync } from 'node:fs';
import path from 'node:path';
import type { FrameEvidence } from '../../choroid/frame-evidence.ts';
import { LABEL_VALUES } from '../../choroid/label-map.ts';
import type { FrameRecord } from '../../choroid/measure/record.ts';
import { BOUNDARY_NAMES, WITHHELD } from '../../choroid/scan.ts';
import { readPicture } from '../../formats/picture.ts';
import { readCsv } from '../../formats/read-csv.ts';
import type { Rectangle } from '../../imaging/plane.ts';
import { getFramePath, type FrameFileKind, type FrameId } from '../layout.ts';

const parseWithheld = (names: string) =>
  BOUNDARY_NAMES.reduce((bits, name) => bits | (names.includes(name) ? WITHHELD[name] : 0), 0);

/** Returns undefined if the frame has no output files. Vessel probabilities become 0 or 255. */
export async function migrateEvidence(
  outputDirectory: string,
  frameId: FrameId,
  { hasVessels, vesselsUnclear, fovea }: FrameRecord,
  crop?: Rectangle,
): Promise<FrameEvidence | undefined> {
  const getPath = (kind: FrameFileKind) => path.join(outputDirectory, getFramePath(frameId, kind));
  if (!existsSync(getPath('boundaries.csv'))) return undefined;
  const [boundaryTable, profileTable, { width, height, samples }] = await Promise.all([
    readCsv(getPath('boundaries.csv')),
    readCsv(getPath('profile.csv')),
    readPicture(getPath('labels.png'), 'labels'),
  ]);
  const parseRows = (name: string) => Float64Array.from(boundaryTable, (row) => (row[name] ? Number(row[name]) : NaN));
  const pixels = new Uint8Array(hasVessels ? width * height : 0);
  for (let index = 0; index < pixels.length; index++) if (samples[index] === LABEL_VALUES.vessel) pixels[index] = 255;
  return {
    width,
    height,
    span: crop ? [crop.left, crop.left + crop.width] : [0, width],
    boundaries: { ilm: parseRows('ilm'), bm: parseRows('bm'), csi: parseRows('csi') },
    withheld: Uint8Array.from(profileTable, (row) => parseWithheld(row.withheld!)),
    vessels: hasVessels ? { width, height, pixels } : undefined,
    vesselsUnclear,
    fovea,
  };
}
