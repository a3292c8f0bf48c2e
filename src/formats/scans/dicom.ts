// Ophthalmic tomography DICOM. No tag that identifies a person is read.
import dicomParser, { type DataSet } from 'dicom-parser';
import { SkippedInputError } from '../../util/errors.ts';
import { createLinePath, parseEye, type Acquisition, type FramePosition, type FrameSource } from './acquisition.ts';
import { checkSize } from './limits.ts';
import { locateFrames, assertSupportedSyntax } from './dicom-pixels.ts';
import { readRange } from './read-range.ts';

const TAG = {
  transferSyntax: 'x00020010',
  acquisitionDateTime: 'x0008002a',
  modality: 'x00080060',
  manufacturer: 'x00080070',
  sliceThickness: 'x00180050',
  spacingBetweenSlices: 'x00180088',
  position: 'x00200032',
  laterality: 'x00200060',
  imageLaterality: 'x00200062',
  frameAnatomy: 'x00209071',
  frameLaterality: 'x00209072',
  planePosition: 'x00209113',
  frameLocation: 'x00220031',
  referenceCoordinates: 'x00220032',
  samplesPerPixel: 'x00280002',
  photometric: 'x00280004',
  frames: 'x00280008',
  rows: 'x00280010',
  columns: 'x00280011',
  pixelSpacing: 'x00280030',
  bitsAllocated: 'x00280100',
  bitsStored: 'x00280101',
  signed: 'x00280103',
  pixelMeasures: 'x00289110',
  sharedGroups: 'x52009229',
  perFrameGroups: 'x52009230',
  pixelData: 'x7fe00010',
};
const MAX_HEADER_BYTES = 2 ** 23;
/** The spacing that OCT-Converter writes when the scale is unknown. */
const PLACEHOLDER_SPACING_MM = { lateral: 0.01, sliceSpacing: 0.05 };

const getSequenceItem = (dataSet: DataSet | undefined, tag: string, index = 0) =>
  dataSet?.elements[tag]?.items?.[index]?.dataSet;
const getNumbers = (dataSet: DataSet | undefined, tag: string) => dataSet?.string(tag)?.split('\\').map(Number) ?? [];

async function readHeader(file: string, fileBytes: number): Promise<DataSet> {
  const bytes = await readRange(file, { offset: 0, length: Math.min(fileBytes, MAX_HEADER_BYTES) });
  try {
    return dicomParser.parseDicom(bytes, { untilTag: TAG.pixelData, inflater: () => new Uint8Array() });
  } catch {
    // Discard the parser's error: it contains the whole data set, including patient names.
    throw new Error('its DICOM header is truncated, corrupt or deflated');
  }
}

/** The coordinates are (row, column) pairs on the fundus image, rescaled so that the line is `width` pixels long. */
function readScanPath(frame: DataSet | undefined, width: number): FramePosition['course'] {
  const location = getSequenceItem(frame, TAG.frameLocation);
  const coordinateCount = (location?.elements[TAG.referenceCoordinates]?.length ?? 0) / 4;
  if (coordinateCount < 4) return undefined;
  const [y1, x1, y2, x2, y3, x3] = [0, 1, 2, 3, coordinateCount - 2, coordinateCount - 1].map((index) =>
    location!.float(TAG.referenceCoordinates, index)!,
  ) as [number, number, number, number, number, number];
  const [span, step] = [Math.hypot(x3 - x1, y3 - y1), Math.hypot(x2 - x1, y2 - y1)];
  return coordinateCount > 8 && span <= 2 * step ? { kind: 'circle' } : createLinePath([x1, y1, x3, y3], span / width);
}

export async function openDicom(file: string, fileBytes: number): Promise<Acquisition> {
  const dataSet = await readHeader(file, fileBytes);
  const modality = dataSet.string(TAG.modality);
  if (modality === 'OP') throw new SkippedInputError('A fundus picture.');
  const [width, height, frameCount] = [
    dataSet.uint16(TAG.columns) ?? 0,
    dataSet.uint16(TAG.rows) ?? 0,
    dataSet.intString(TAG.frames) ?? 1,
  ];
  const pixelData = dataSet.elements[TAG.pixelData];
  const isZeiss = /zeiss/i.test(dataSet.string(TAG.manufacturer) ?? '');
  const obfuscationError = new Error(
    'Zeiss has obfuscated its pixels; export the B-scans as TIFF or BMP, or as standard OPT DICOM from FORUM',
  );
  if (!pixelData || modality !== 'OPT')
    throw isZeiss
      ? obfuscationError
      : new Error('it is DICOM, but not an OCT image (modality OPT), or it is truncated');
  checkSize(width, height, frameCount);
  const [bits = 0, storedBits = bits] = [dataSet.uint16(TAG.bitsAllocated), dataSet.uint16(TAG.bitsStored)];
  if (![8, 16].includes(bits) || dataSet.uint16(TAG.signed) === 1 || (dataSet.uint16(TAG.samplesPerPixel) ?? 1) !== 1) {
    throw new Error(`its pixels are not unsigned grey values of 8 or 16 bits (BitsAllocated is ${bits})`);
  }

  const syntax = dataSet.string(TAG.transferSyntax) ?? '';
  assertSupportedSyntax(syntax);
  const frameRanges = await locateFrames(file, fileBytes, {
    syntax,
    offset: pixelData.dataOffset,
    frameCount,
    frameBytes: (width * height * bits) / 8,
  });
  if (frameRanges.length !== frameCount)
    throw isZeiss
      ? obfuscationError
      : new Error(`its header declares ${frameCount} frames, but it contains ${frameRanges.length}`);
  const inverted = dataSet.string(TAG.photometric) === 'MONOCHROME1';
  const frames = frameRanges.map((byteRanges): FrameSource => ({
    format: 'dicom',
    file,
    byteRanges,
    syntax,
    width,
    height,
    bits,
    storedBits,
    inverted,
  }));

  const getFrameGroups = (index: number) => getSequenceItem(dataSet, TAG.perFrameGroups, index);
  const getFunctionalGroup = (tag: string) =>
    getSequenceItem(getSequenceItem(dataSet, TAG.sharedGroups), tag) ?? getSequenceItem(getFrameGroups(0), tag);
  const measures = getFunctionalGroup(TAG.pixelMeasures) ?? dataSet;
  const [axial, lateral] = getNumbers(measures, TAG.pixelSpacing);
  const sliceSpacing =
    measures.floatString(TAG.spacingBetweenSlices) ??
    dataSet.floatString(TAG.spacingBetweenSlices) ??
    measures.floatString(TAG.sliceThickness);
  const isScaleUnknown =
    axial === undefined ||
    lateral === undefined ||
    (lateral === PLACEHOLDER_SPACING_MM.lateral && sliceSpacing === PLACEHOLDER_SPACING_MM.sliceSpacing);

  const positions = frames.map((_, index) =>
    getNumbers(getSequenceItem(getFrameGroups(index), TAG.planePosition), TAG.position),
  );
  const distances = positions.map((position) =>
    position.length === 3 ? Math.hypot(...position.map((value, axis) => value - positions[0]![axis]!)) : NaN,
  );
  const offsetsMm = distances.slice(1).every((distance) => distance > 0)
    ? distances
    : frames.map((_, index) => index * (sliceSpacing || NaN));
  const time = /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)/.exec(dataSet.string(TAG.acquisitionDateTime) ?? '');
  return {
    eye: parseEye(
      dataSet.string(TAG.imageLaterality) ??
        getFunctionalGroup(TAG.frameAnatomy)?.string(TAG.frameLaterality) ??
        dataSet.string(TAG.laterality),
    ),
    scale: isScaleUnknown ? undefined : { x: 1000 * lateral, y: 1000 * axial },
    acquiredAt: time ? `${time.slice(1, 4).join('-')}T${time.slice(4).join(':')}` : undefined,
    framePositions: offsetsMm.map((mm, index) => ({
      course: readScanPath(getFrameGroups(index), width),
      offsetUm: isScaleUnknown || Number.isNaN(mm) ? undefined : 1000 * mm,
    })),
    frames,
  };
}
