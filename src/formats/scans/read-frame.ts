import { InputError } from '../../util/errors.ts';
import { readPicture, createUnreadableError, type Picture } from '../picture.ts';
import type { FrameSource, StoredLines } from './acquisition.ts';
import { readDicomFrame } from './dicom-pixels.ts';
import { readVolFrame } from './vol.ts';

export async function readFrame(source: FrameSource): Promise<{ picture: Picture; lines?: StoredLines }> {
  if (source.format === 'decoded') return source;
  if (source.format === 'picture') {
    const { file, page, size, lines } = source;
    const picture = await readPicture(file, 'image', page);
    if (!size || (size.width === picture.width && size.height === picture.height)) return { picture, lines };
    throw new InputError(
      `The image is ${picture.width} x ${picture.height}, but the export declares ${size.width} x ${size.height}.`,
    );
  }
  try {
    return source.format === 'vol' ? await readVolFrame(source) : { picture: await readDicomFrame(source) };
  } catch (error) {
    throw createUnreadableError('frame', source.file, error);
  }
}
