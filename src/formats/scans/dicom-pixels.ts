import { createRequire } from 'node:module';
import { decodePicture, type Picture } from '../picture.ts';
import type { ByteRange, FrameSource } from './acquisition.ts';
import { createTruncationError, readRange } from './read-range.ts';

const require = createRequire(import.meta.url);

type FrameDecoder = (encoded: Buffer) => Promise<Uint8Array>;

interface WasmDecoder {
  getEncodedBuffer(length: number): Uint8Array;
  decode(): void;
  getDecodedBuffer(): Uint8Array;
  delete(): void;
}

function createWasmDecoder(moduleName: string, decoderName: string): FrameDecoder {
  let codecPromise: Promise<Record<string, new () => WasmDecoder>> | undefined;
  return async (encoded) => {
    const codec = await (codecPromise ??= require(moduleName)({ print() {}, printErr() {} }));
    const decoder = new codec[decoderName]();
    try {
      decoder.getEncodedBuffer(encoded.length).set(encoded);
      decoder.decode();
      return new Uint8Array(decoder.getDecodedBuffer());
    } finally {
      decoder.delete();
    }
  };
}

const decodeBaselineJpeg: FrameDecoder = async (encoded) => new Uint8Array((await decodePicture(encoded)).samples);
const decodeLosslessJpeg: FrameDecoder = async (encoded) => {
  const { Decoder } = require('jpeg-lossless-decoder-js');
  return new Uint8Array(new Decoder().decompress(new Uint8Array(encoded).buffer, 0, encoded.length));
};
const decodeJpegLs = createWasmDecoder('@cornerstonejs/codec-charls/decodewasmjs', 'JpegLSDecoder');
const decodeJpeg2000 = createWasmDecoder('@cornerstonejs/codec-openjpeg/decodewasmjs', 'J2KDecoder');

const UNCOMPRESSED_SYNTAXES = new Set(['1.2.840.10008.1.2', '1.2.840.10008.1.2.1']);
const DECODERS_BY_SYNTAX = new Map(
  Object.entries({
    50: decodeBaselineJpeg,
    57: decodeLosslessJpeg,
    70: decodeLosslessJpeg,
    80: decodeJpegLs,
    81: decodeJpegLs,
    90: decodeJpeg2000,
    91: decodeJpeg2000,
  }).map(([suffix, decode]) => [`1.2.840.10008.1.2.4.${suffix}`, decode]),
);

export function assertSupportedSyntax(syntax: string): void {
  if (UNCOMPRESSED_SYNTAXES.has(syntax) || DECODERS_BY_SYNTAX.has(syntax)) return;
  throw new Error(
    `its transfer syntax, ${syntax.replace(/[^\d.]/g, '')}, is not supported; export it uncompressed, or as JPEG, JPEG-LS or JPEG 2000`,
  );
}

const ITEM_TAG = 0xe000fffe;
const ITEM_HEADER_BYTES = 8;
const MAX_FRAGMENTS = 100_000;
/** Signatures of JPEG and JPEG-LS, of a JPEG 2000 codestream, and of a JP2 file. */
const FRAME_START = /^(ffd8ff|ff4fff51|0000000c)/;

/**
 * Returns the byte ranges of each frame. A compressed frame has one or more fragments; the first matches FRAME_START.
 */
export async function locateFrames(
  file: string,
  fileBytes: number,
  {
    syntax,
    offset,
    frameCount,
    frameBytes,
  }: { syntax: string; offset: number; frameCount: number; frameBytes: number },
): Promise<ByteRange[][]> {
  if (UNCOMPRESSED_SYNTAXES.has(syntax)) {
    if (offset + frameCount * frameBytes > fileBytes)
      throw createTruncationError(offset + frameCount * frameBytes, fileBytes);
    return Array.from({ length: frameCount }, (_, index) => [
      { offset: offset + index * frameBytes, length: frameBytes },
    ]);
  }
  const frames: ByteRange[][] = [];
  for (let itemOffset = offset, fragment = 0; fragment < MAX_FRAGMENTS; fragment++) {
    const item = await readRange(file, { offset: itemOffset, length: ITEM_HEADER_BYTES });
    if (item.readUInt32LE(0) !== ITEM_TAG) return frames;
    const byteRange = { offset: itemOffset + ITEM_HEADER_BYTES, length: item.readUInt32LE(4) };
    itemOffset = byteRange.offset + byteRange.length;
    // The first item is the Basic Offset Table, which may be empty.
    if (fragment === 0) continue;
    if (FRAME_START.test((await readRange(file, { ...byteRange, length: 4 })).toString('hex'))) frames.push([]);
    frames.at(-1)?.push(byteRange);
  }
  throw new Error(`it has more than ${MAX_FRAGMENTS} fragments`);
}

export async function readDicomFrame({
  file,
  byteRanges,
  syntax,
  width,
  height,
  bits,
  storedBits,
  inverted,
}: Extract<FrameSource, { format: 'dicom' }>): Promise<Picture> {
  const fragments: Buffer[] = [];
  for (const byteRange of byteRanges) fragments.push(await readRange(file, byteRange));
  const bytes = await (DECODERS_BY_SYNTAX.get(syntax)?.(Buffer.concat(fragments)).catch(() => undefined) ??
    fragments[0]);
  // A codec returns one byte per sample if BitsStored is at most 8, regardless of BitsAllocated.
  const is16Bit = bits === 16 && bytes?.length === 2 * width * height;
  if (!bytes || (!is16Bit && bytes.length !== width * height))
    throw new Error(`a compressed frame is corrupt: it does not decode to ${width} x ${height} pixels`);
  const samples = is16Bit ? new Uint16Array(bytes.buffer) : new Uint8Array(bytes.buffer);
  const maxValue = 2 ** Math.min(bits, storedBits) - 1;
  for (let index = 0; index < samples.length; index++)
    samples[index] = inverted ? maxValue - (samples[index]! & maxValue) : samples[index]! & maxValue;
  return { width, height, channels: 1, samples };
}
