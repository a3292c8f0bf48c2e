import { readFile, stat } from 'node:fs/promises';
import { isMainThread } from 'node:worker_threads';
import { decode as decodeBmp } from 'bmp-ts';
import type { Sharp, SharpOptions } from 'sharp';
import { getErrorMessage, UnreadableInputError } from '../util/errors.ts';
import { checkSize, MAX_MEGAPIXELS } from './scans/limits.ts';

/** Worker threads import sharp at startup. The main thread rarely needs it, so it imports it lazily. */
let sharpModule = isMainThread ? undefined : import('./sharp.ts');

const openImage = async (input: Uint8Array | Uint16Array | string, options: SharpOptions): Promise<Sharp> =>
  (await (sharpModule ??= import('./sharp.ts'))).sharp(input, options);

/** Decoded samples in row-major order, with interleaved channels. */
export interface Picture {
  width: number;
  height: number;
  /** 1 for grey. Otherwise the first three channels are red, green and blue, and a fourth is ignored. */
  channels: number;
  samples: Uint8Array | Uint16Array;
}

const MAX_FILE_MEGABYTES = 512;
const SHARP_FORMATS = new Set(['png', 'jpeg', 'tiff']);

/** libvips shares one error buffer between threads, so its message may be empty or describe another file. */
const createErrorThrower = (message: string) => (): never => {
  throw new Error(message);
};

const readMetadata = (image: Sharp) =>
  image.metadata().catch(createErrorThrower('it is not a PNG, JPEG, TIFF or BMP picture, or its header is corrupt'));

/** Decodes page `page` of a multi-page file. Without `page`, the file must have exactly one page. */
export async function decodePicture(input: Buffer | string, page?: number): Promise<Picture> {
  const image = await openImage(input, { limitInputPixels: false, ignoreIcc: true, page });
  const { format, width, height, pages = 1, depth, space } = await readMetadata(image);
  if (!SHARP_FORMATS.has(format)) throw new Error(`it is ${format}, not PNG, JPEG, TIFF or BMP`);
  checkSize(width, height);
  if (pages > 1 && page === undefined) throw new Error(`it has ${pages} pages, and one was expected`);
  if (depth !== 'uchar' && depth !== 'ushort')
    throw new Error(`its samples are ${depth}; save it with 8 or 16 unsigned bits`);

  const is16Bit = depth === 'ushort';
  const isGrey = space === 'b-w' || space === 'grey16';
  const colourspace = is16Bit ? (isGrey ? 'grey16' : 'rgb16') : isGrey ? 'b-w' : 'srgb';
  const { data, info } = await image
    .removeAlpha()
    .toColourspace(colourspace)
    .raw({ depth })
    .toBuffer({ resolveWithObject: true })
    .catch(createErrorThrower('its pixels cannot be decoded, so it may be corrupt or truncated'));
  const samples = is16Bit ? new Uint16Array(data.buffer, data.byteOffset, data.length / 2) : data;
  return { width, height, channels: info.channels, samples };
}

/** The message omits the file's path, because the result row that reports it has a `source` column. */
export function createUnreadableError(subject: string, file: string, error: unknown): UnreadableInputError {
  const cause = getErrorMessage(error).replaceAll(file, 'the file').split('\n')[0]!;
  return new UnreadableInputError(`Cannot read the ${subject}: ${cause.replace(/[.:\s]+$/, '')}.`);
}

export const countPages = async (file: string): Promise<number> =>
  (await readMetadata(await openImage(file, { limitInputPixels: false }))).pages ?? 1;

/** Reads a PNG, JPEG, TIFF or BMP file. The format is detected from the content, not the extension. */
export async function readPicture(file: string, subject = 'image', page?: number): Promise<Picture> {
  try {
    if (page !== undefined) return await decodePicture(file, page);
    const { size } = await stat(file);
    if (size === 0) throw new Error('the file is empty');
    if (size > MAX_FILE_MEGABYTES * 2 ** 20)
      throw new Error(`the file has ${size} bytes; the limit is ${MAX_FILE_MEGABYTES} MB`);
    const bytes = await readFile(file);
    if (bytes.toString('latin1', 0, 2) !== 'BM') return await decodePicture(bytes);
    const { width, height, data } = decodeBmp(bytes, { toRGBA: true, maxResolutionInMP: MAX_MEGAPIXELS });
    return { width, height, channels: 4, samples: data };
  } catch (error) {
    throw createUnreadableError(subject, file, error);
  }
}

/** Copies the columns in [left, right). */
export function cropColumns({ width, height, channels, samples }: Picture, left: number, right: number): Picture {
  const rowLength = (right - left) * channels;
  const copy =
    samples instanceof Uint16Array ? new Uint16Array(rowLength * height) : new Uint8Array(rowLength * height);
  for (let y = 0; y < height; y++)
    copy.set(samples.subarray((y * width + left) * channels, (y * width + right) * channels), y * rowLength);
  return { width: right - left, height, channels, samples: copy };
}

const openRawImage = async ({ width, height, channels, samples }: Picture) =>
  (await openImage(samples, { raw: { width, height, channels: channels as 1 | 3 } })).toColourspace(
    channels === 1 ? 'b-w' : 'srgb',
  );

export const encodePng = async (picture: Picture): Promise<Buffer> =>
  (await openRawImage(picture)).png({ compressionLevel: 3 }).toBuffer();

/** Disables chroma subsampling, which would blur thin coloured lines. */
export const encodeJpeg = async (picture: Picture, quality = 88): Promise<Buffer> =>
  (await openRawImage(picture)).jpeg({ quality, chromaSubsampling: '4:4:4', optimiseCoding: false }).toBuffer();

export const encodePngWithOverlay = async (picture: Picture, svg: string): Promise<Buffer> =>
  (await openRawImage(picture))
    .composite([{ input: Buffer.from(svg) }])
    .removeAlpha()
    .png()
    .toBuffer();
