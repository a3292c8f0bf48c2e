// An evidence file is one Zstandard frame. Decompressed, it holds the header's byte length (uint32), the header, and
// the bytes of every typed array, all little-endian. The header is JSON: `{ format, evidence }`, with each typed array
// replaced by an ArrayDescriptor. A new optional member of FrameEvidence therefore needs no change here.
import { constants, zstdCompressSync, zstdDecompressSync } from 'node:zlib';
import { z } from 'zod';
import type { FrameEvidence } from '../../choroid/frame-evidence.ts';

/** Increment this, and migrate in `decodeEvidence`, when an existing member changes its meaning. */
const EVIDENCE_FORMAT = 1;
const LENGTH_PREFIX_BYTES = 4;
/** Large enough for a typical frame, which then needs no concatenation of chunks. */
const DECOMPRESSION_CHUNK_BYTES = 2 ** 18;
const COMPRESSION = { params: { [constants.ZSTD_c_compressionLevel]: 1, [constants.ZSTD_c_checksumFlag]: 1 } };
const ARRAY_TYPES = {
  Uint8Array,
  Int8Array,
  Uint16Array,
  Int16Array,
  Uint32Array,
  Int32Array,
  Float32Array,
  Float64Array,
};

interface ArrayDescriptor {
  $array: keyof typeof ARRAY_TYPES;
  /** In elements. */
  length: number;
  /** The half-open range of the array's bytes that is stored. All others are 0. */
  start: number;
  end: number;
  /** The position of the stored bytes, from the end of the header. */
  offset: number;
}

const rowsSchema = z.instanceof(Float64Array);
const evidenceSchema = z
  .looseObject({
    width: z.int().positive(),
    height: z.int().positive(),
    span: z.tuple([z.int(), z.int()]),
    boundaries: z.object({ ilm: rowsSchema, bm: rowsSchema, csi: rowsSchema }),
    withheld: z.instanceof(Uint8Array),
  })
  .refine(({ width, boundaries }) => Object.values(boundaries).every(({ length }) => length === width));

const ZERO_BLOCK = Buffer.alloc(4096);

/** Skips blocks of zeros at both ends. Most of a probability map is zero, and compressing it would take time. */
function findNonzeroRange(bytes: Buffer): [start: number, end: number] {
  const { length: blockSize } = ZERO_BLOCK;
  const isZeroBlock = (offset: number) => ZERO_BLOCK.compare(bytes, offset, offset + blockSize) === 0;
  let [start, end] = [0, bytes.length];
  while (end - start >= blockSize && isZeroBlock(start)) start += blockSize;
  while (end - start >= blockSize && isZeroBlock(end - blockSize)) end -= blockSize;
  return [start, end];
}

export function encodeEvidence(evidence: FrameEvidence): Buffer {
  const arrays: Uint8Array[] = [];
  let offset = 0;
  function replaceArray(this: Record<string, unknown>, key: string, value: unknown): unknown {
    // `value` is the result of `toJSON`, which a Buffer has.
    const array = this[key];
    if (!ArrayBuffer.isView(array)) return value;
    const [$array, arrayType] = Object.entries(ARRAY_TYPES).find(([, type]) => array instanceof type) ?? [];
    if (!arrayType)
      throw new TypeError(`The evidence member "${key}" has the unsupported type ${array.constructor.name}.`);
    const bytes = Buffer.from(array.buffer, array.byteOffset, array.byteLength);
    const [start, end] = findNonzeroRange(bytes);
    const descriptor = { $array, length: array.byteLength / arrayType.BYTES_PER_ELEMENT, start, end, offset };
    arrays.push(bytes.subarray(start, end));
    offset += end - start;
    return descriptor;
  }
  const header = Buffer.from(JSON.stringify({ format: EVIDENCE_FORMAT, evidence }, replaceArray));
  const lengthPrefix = Buffer.alloc(LENGTH_PREFIX_BYTES);
  lengthPrefix.writeUInt32LE(header.length);
  return zstdCompressSync(Buffer.concat([lengthPrefix, header, ...arrays]), COMPRESSION);
}

/** Thrown for an intact file that another release wrote. Any other exception means that the file is damaged. */
export class EvidenceFormatError extends Error {}

export function decodeEvidence(compressed: Uint8Array): FrameEvidence {
  const bytes = zstdDecompressSync(compressed, { chunkSize: DECOMPRESSION_CHUNK_BYTES });
  const dataStart = LENGTH_PREFIX_BYTES + bytes.readUInt32LE();
  const headerText = bytes.toString('utf8', LENGTH_PREFIX_BYTES, dataStart);
  const { format } = z.object({ format: z.number() }).parse(JSON.parse(headerText));
  if (format !== EVIDENCE_FORMAT)
    throw new EvidenceFormatError(`it has format ${format}, and this release reads format ${EVIDENCE_FORMAT}`);

  function restoreArray(_: string, value: unknown): unknown {
    if (typeof value !== 'object' || value === null || !('$array' in value)) return value;
    const { $array, length, start, end, offset } = value as ArrayDescriptor;
    const array = new ARRAY_TYPES[$array](length);
    const copiedBytes = bytes.copy(new Uint8Array(array.buffer, start, end - start), 0, dataStart + offset);
    if (copiedBytes !== end - start) throw new RangeError(`An array has ${copiedBytes} of ${end - start} bytes.`);
    return array;
  }
  return evidenceSchema.parse(JSON.parse(headerText, restoreArray).evidence);
}
