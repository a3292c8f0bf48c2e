import { createReadStream } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { isNIFTI, isNIFTI1, readHeader } from 'nifti-reader-js';
import type { Acquisition, FrameSource } from './acquisition.ts';
import { checkSize } from './limits.ts';

/** The size of a NIfTI-2 header, which is larger than a NIfTI-1 header. */
const HEADER_BYTES = 540;
const NIFTI1_BYTES = 348;
const MAX_EXTENSION_BYTES = 2 ** 24;
const MICROMETRES_BY_UNIT = new Map([
  [1, 1e6],
  [2, 1000],
  [3, 1],
]);

/** Bytes per sample and DataView getter, by NIfTI datatype code. */
const SAMPLE_TYPES = new Map<
  number,
  [number, 'getUint8' | 'getInt16' | 'getUint16' | 'getInt32' | 'getFloat32' | 'getFloat64']
>([
  [2, [1, 'getUint8']],
  [4, [2, 'getInt16']],
  [8, [4, 'getInt32']],
  [16, [4, 'getFloat32']],
  [64, [8, 'getFloat64']],
  [512, [2, 'getUint16']],
]);

/** Yields consecutive chunks of the given `lengths`, decompressing the file if `isGzipped`. */
async function* readChunks(file: string, isGzipped: boolean, lengths: number[]): AsyncGenerator<Buffer> {
  const stream: Readable = isGzipped
    ? pipeline(createReadStream(file), createGunzip(), () => {})
    : createReadStream(file);
  let [buffers, bufferedBytes, lengthIndex] = [[] as Buffer[], 0, 0];
  for await (const chunk of stream) {
    bufferedBytes += chunk.length;
    buffers.push(chunk);
    while (bufferedBytes >= lengths[lengthIndex]!) {
      const joined = buffers.length === 1 ? buffers[0]! : Buffer.concat(buffers);
      yield joined.subarray(0, lengths[lengthIndex]);
      buffers = [joined.subarray(lengths[lengthIndex])];
      bufferedBytes = buffers[0]!.length;
      if (++lengthIndex === lengths.length) return;
    }
  }
  throw new Error(`the file is truncated: expected ${lengths[lengthIndex]} more bytes, found ${bufferedBytes}`);
}

export async function openNifti(file: string, isGzipped: boolean): Promise<Acquisition> {
  let headerBytes = new ArrayBuffer(0);
  for await (const chunk of readChunks(file, isGzipped, [HEADER_BYTES])) headerBytes = new Uint8Array(chunk).buffer;
  if (!isNIFTI(headerBytes)) throw new Error('it is not a NIfTI file');
  // Header extensions were not read, so the extension flag that follows the header is left at zero.
  const headerOnly = new Uint8Array(HEADER_BYTES + 4);
  headerOnly.set(new Uint8Array(headerBytes, 0, isNIFTI1(headerBytes) ? NIFTI1_BYTES : HEADER_BYTES));
  const header = readHeader(headerOnly.buffer);
  const [rank, firstLength, secondLength, ...otherLengths] = header.dims as [number, number, number, ...number[]];
  const frameCount = rank >= 3 ? otherLengths[0]! : 1;
  checkSize(firstLength, secondLength, frameCount);
  if (otherLengths.slice(1, Math.max(1, rank - 2)).some((length) => length > 1))
    throw new Error(`it has ${rank} dimensions; expected at most 3`);
  const sampleType = SAMPLE_TYPES.get(header.datatypeCode);
  if (!sampleType) throw new Error(`its data type, ${header.datatypeCode}, is not a grey value`);
  if (!(header.vox_offset >= NIFTI1_BYTES && header.vox_offset <= MAX_EXTENSION_BYTES))
    throw new Error(`its header is corrupt: vox_offset is ${header.vox_offset}`);

  // The axial axis is the one with the smallest spacing.
  const unit = MICROMETRES_BY_UNIT.get(header.xyzt_units & 7);
  const [firstSpacing, secondSpacing, sliceSpacing] = header.pixDims.slice(1, 4).map(Math.abs) as [
    number,
    number,
    number,
  ];
  if (frameCount > 1 && sliceSpacing > 0 && sliceSpacing < Math.min(firstSpacing, secondSpacing))
    throw new Error('its slices are en face; save it with the B-scans along the third axis');
  const isAxialFirst = firstSpacing < secondSpacing;
  const [width, height] = isAxialFirst ? [secondLength, firstLength] : [firstLength, secondLength];
  const [sampleBytes, getter] = sampleType;

  function decodeFrame(bytes: Buffer): FrameSource {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const values = new Float32Array(width * height);
    for (let index = 0; index < values.length; index++) {
      values[isAxialFirst ? (index % height) * width + Math.floor(index / height) : index] = view[getter](
        index * sampleBytes,
        header.littleEndian,
      );
    }
    const gain = getter.startsWith('getFloat') && !values.some((value) => value > 1) ? 255 : 1;
    const samples = new Uint16Array(new SharedArrayBuffer(2 * values.length));
    values.forEach((value, index) => (samples[index] = Math.min(65_535, Math.max(0, gain * value + 0.5))));
    return { format: 'decoded', picture: { width, height, channels: 1, samples } };
  }

  async function* readFrames(): AsyncGenerator<FrameSource> {
    let isHeader = true;
    for await (const chunk of readChunks(file, isGzipped, [
      Math.floor(header.vox_offset),
      ...Array<number>(frameCount).fill(width * height * sampleBytes),
    ])) {
      if (!isHeader) yield decodeFrame(chunk);
      isHeader = false;
    }
  }

  const scale =
    unit === undefined
      ? undefined
      : { x: unit * Math.max(firstSpacing, secondSpacing), y: unit * Math.min(firstSpacing, secondSpacing) };
  const framePositions = Array.from({ length: frameCount }, (_, index) => ({
    offsetUm: unit && sliceSpacing > 0 ? index * sliceSpacing * unit : undefined,
  }));
  return { scale, framePositions, frames: readFrames() };
}
