import { stat } from 'node:fs/promises';
import { SkippedInputError } from '../../util/errors.ts';
import { countPages, createUnreadableError } from '../picture.ts';
import type { Acquisition, FrameSource } from './acquisition.ts';
import { checkSize } from './limits.ts';
import { readRange } from './read-range.ts';
import { isVol, openVol } from './vol.ts';

const SIGNATURE_BYTES = 1024;

const UNSUPPORTED_FORMATS: [RegExp, string][] = [
  [/\.e2e$/i, 'Heidelberg E2E files do not specify their scale; export the scans from HEYEX as .vol or as XML'],
  [
    /\.(fda|fds)$/i,
    'Topcon FDA and FDS files are not supported; export the scans as OPT DICOM, or as TIFF with a manifest for the scale',
  ],
];

export const readSignature = async (file: string, fileBytes: number): Promise<Buffer> =>
  readRange(file, { offset: 0, length: Math.min(fileBytes, SIGNATURE_BYTES) });

export const isDicom = (signature: Buffer): boolean => signature.toString('latin1', 128, 132) === 'DICM';
export const isHeidelbergXml = (signature: Buffer): boolean => signature.includes('<HEDX');
const isTiff = (signature: Buffer) => /^(II|MM)/.test(signature.toString('latin1', 0, 2));

async function readAcquisitions(file: string): Promise<Acquisition[]> {
  const unsupported = UNSUPPORTED_FORMATS.find(([pattern]) => pattern.test(file));
  if (unsupported) throw new Error(unsupported[1]);
  const { size } = await stat(file);
  if (size === 0) throw new Error('the file is empty');
  const signature = await readSignature(file, size);

  // The signature takes precedence over the extension. The larger readers are imported lazily.
  if (isVol(signature)) return [await openVol(file, size)];
  if (isDicom(signature)) return [await (await import('./dicom.ts')).openDicom(file, size)];
  if (isHeidelbergXml(signature)) return (await import('./heidelberg-xml.ts')).openHeidelbergXml(file, size);
  if (/\.nii(\.gz)?$/i.test(file)) return [await (await import('./nifti.ts')).openNifti(file, signature[0] === 0x1f)];
  if (/\.xml$/i.test(file)) throw new SkippedInputError('An XML file that is not a Heidelberg export.');

  const pageCount = isTiff(signature) ? await countPages(file) : 1;
  checkSize(1, 1, pageCount);
  const frames = Array.from({ length: pageCount }, (_, page): FrameSource => ({
    format: 'picture',
    file,
    page: pageCount > 1 ? page : undefined,
  }));
  return [{ isPlainImage: true, framePositions: frames.map(() => ({})), frames }];
}

async function* wrapFrameErrors(file: string, frames: Acquisition['frames']): AsyncGenerator<FrameSource> {
  try {
    yield* frames;
  } catch (error) {
    throw createUnreadableError('file', file, error);
  }
}

/** Reads the metadata of a file's acquisitions. `readFrame` decodes the pixels later. */
export async function openScanFile(file: string): Promise<Acquisition[]> {
  try {
    return (await readAcquisitions(file)).map((acquisition) => ({
      ...acquisition,
      frames: wrapFrameErrors(file, acquisition.frames),
    }));
  } catch (error) {
    throw error instanceof SkippedInputError ? error : createUnreadableError('file', file, error);
  }
}
