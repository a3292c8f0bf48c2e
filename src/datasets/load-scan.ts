import { inflateSync } from 'node:zlib';
import { findFundusPanel } from '../choroid/fundus-panel.ts';
import { rasterizeBoundaries } from '../choroid/labelled-boundaries.ts';
import { addVesselLabels, readMask, type ReadMaskOptions } from '../choroid/read-mask.ts';
import { unprocessedScan, type Scan } from '../choroid/scan.ts';
import { cropScanOnRead } from '../choroid/transforms.ts';
import { createTrainingLabels } from '../choroid/use-correction.ts';
import { readBoundaryTable } from '../formats/boundary-table.ts';
import { cropColumns, readPicture, type Picture } from '../formats/picture.ts';
import { readFrame } from '../formats/scans/read-frame.ts';
import { toGrey } from '../imaging/grey.ts';
import { cropPlane, type Plane, type Rectangle, type Size } from '../imaging/plane.ts';
import { simulateScan } from '../simulator/simulate.ts';
import { InputError } from '../util/errors.ts';
import { Random } from '../util/random.ts';
import { toSharedBytes } from '../util/shared-memory.ts';
import type { ScanReference } from './scan-reference.ts';

/** `description` names the file's role in error messages. */
async function readMaskOfSize(file: string, description: string, { width, height }: Size): Promise<Picture> {
  const mask = await readPicture(file, description);
  if (mask.width === width && mask.height === height) return mask;
  throw new InputError(`The ${description} is ${mask.width} x ${mask.height}, but the image is ${width} x ${height}.`);
}

async function readLabelFiles(
  source: ReadMaskOptions & { file: string; vessels?: string },
  size: Size,
): Promise<Plane> {
  const labels = /\.csv$/i.test(source.file)
    ? rasterizeBoundaries(await readBoundaryTable(source.file, size), size, source.emptyColumns === 'no-choroid')
    : readMask(await readMaskOfSize(source.file, 'mask', size), source);
  return source.vessels ? addVesselLabels(labels, await readMaskOfSize(source.vessels, 'vessel mask', size)) : labels;
}

function assertCropInsideImage({ left, top, width, height }: Rectangle, image: Size): void {
  if (left + width <= image.width && top + height <= image.height) return;
  throw new InputError(
    `The crop ${[left, top, width, height]} reaches past the image of ${image.width} x ${image.height}.`,
  );
}

function assertNoFundusPanel(image: Plane): void {
  const scanColumns = findFundusPanel(image);
  if (!scanColumns) return;
  const crop = [scanColumns.left, 0, scanColumns.width, image.height];
  throw new InputError(
    `There seems to be a fundus picture beside the scan. Say which part is the scan, such as --set crop=${crop} (left,top,width,height).`,
  );
}

async function readScanFile({
  frame,
  labels,
  crop,
  mayHoldFundus,
}: Extract<ScanReference, { kind: 'file' }>): Promise<Scan> {
  const { picture, lines } = await readFrame(frame);
  if (labels?.kind === 'right-half') {
    const halfWidth = picture.width / 2;
    if (!Number.isInteger(halfWidth))
      throw new InputError(`A scan and its mask side by side have an even width, not ${picture.width}.`);
    return unprocessedScan(
      toGrey(cropColumns(picture, 0, halfWidth)),
      readMask(cropColumns(picture, halfWidth, picture.width), labels),
    );
  }
  const image = toGrey(picture);
  if (labels?.kind === 'files') return unprocessedScan(image, await readLabelFiles(labels, image));
  if (labels?.kind === 'deflated')
    return unprocessedScan(image, { ...image, pixels: toSharedBytes(inflateSync(labels.bytes)) });
  if (labels?.kind === 'correction') {
    const correctedLabels = createTrainingLabels(JSON.parse(labels.json));
    // The crop is not recorded: training never maps back, and its cache would otherwise hold the whole frame too.
    return crop
      ? unprocessedScan(cropPlane(image, crop), cropPlane(correctedLabels, crop))
      : unprocessedScan(image, correctedLabels);
  }
  if (labels) {
    const absent = new Float64Array(image.width).fill(NaN);
    return unprocessedScan(
      image,
      rasterizeBoundaries({ ilm: absent, bm: absent, csi: absent, ...lines }, image, false),
    );
  }
  if (crop) {
    assertCropInsideImage(crop, image);
    return cropScanOnRead(unprocessedScan(image), crop);
  }
  if (mayHoldFundus) assertNoFundusPanel(image);
  return unprocessedScan(image);
}

/** `spacingUm` is the pixel spacing from the frame's metadata, and by default the reference's. A simulated scan has its own. */
export async function loadScan(reference: ScanReference, spacingUm = reference.spacingUm): Promise<Scan> {
  if (reference.kind === 'unusable') throw new InputError(reference.problem);
  const { subject, group, largestInSet } = reference;
  const scan =
    reference.kind === 'file'
      ? { ...(await readScanFile(reference)), spacingUm }
      : await simulateScan(reference.size, new Random(...reference.address), reference.variety);
  return { ...scan, subject, group, largestInSet };
}
