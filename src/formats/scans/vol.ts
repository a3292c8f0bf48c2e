// Heidelberg's raw export. The identity fields of its header are never read.
import type { Picture } from '../picture.ts';
import {
  createLinePath,
  parseEye,
  decodeStoredLine,
  type Acquisition,
  type FramePosition,
  type FrameSource,
  type StoredLines,
} from './acquisition.ts';
import { checkSize } from './limits.ts';
import { createTruncationError, readRange } from './read-range.ts';

const FILE_HEADER = {
  bytes: 2048,
  width: 12,
  frames: 16,
  height: 20,
  scaleX: 24,
  spacing: 32,
  scaleY: 40,
  fundusWidth: 48,
  fundusHeight: 52,
  eye: 84,
  time: 88,
  pattern: 96,
};
const FRAME_HEADER = { bytes: 256, headerBytes: 12, coordinates: 16, lineCount: 48, linesOffset: 52 };
const LINE_INDEXES = { ilm: 0, bm: 1, csi: 11 };
const CIRCLE_PATTERN = 2;
const MAX_HEADER_BYTES = 2 ** 24;
const MIN_INVALID_VALUE = 3e38;
const MS_FROM_1601_TO_1970 = 11_644_473_600_000;

/** eyepy writes the `ep-v` signature. */
export const isVol = (signature: Buffer): boolean => /^(HSF-OCT-|ep-v\d)/.test(signature.toString('latin1', 0, 8));

function readExamTime(header: Buffer): string | undefined {
  const date = new Date(Number(header.readBigUInt64LE(FILE_HEADER.time) / 10_000n) - MS_FROM_1601_TO_1970);
  return date.getUTCFullYear() > 1990 && date.getUTCFullYear() < 3000 ? date.toISOString().slice(0, 19) : undefined;
}

export async function openVol(file: string, fileBytes: number): Promise<Acquisition> {
  const header = await readRange(file, { offset: 0, length: FILE_HEADER.bytes });
  const [width, height, frameCount] = [
    header.readInt32LE(FILE_HEADER.width),
    header.readInt32LE(FILE_HEADER.height),
    header.readInt32LE(FILE_HEADER.frames),
  ];
  checkSize(width, height, frameCount);
  const lateralMm = header.readDoubleLE(FILE_HEADER.scaleX);
  const spacingUm = 1000 * header.readDoubleLE(FILE_HEADER.spacing);

  const framePositions: FramePosition[] = [];
  const frames: FrameSource[] = [];
  let offset =
    FILE_HEADER.bytes + header.readUInt32LE(FILE_HEADER.fundusWidth) * header.readUInt32LE(FILE_HEADER.fundusHeight);
  for (let index = 0; index < frameCount; index++) {
    const frameHeader = await readRange(file, { offset, length: FRAME_HEADER.bytes });
    const headerBytes = frameHeader.readInt32LE(FRAME_HEADER.headerBytes);
    if (headerBytes < FRAME_HEADER.bytes || headerBytes > MAX_HEADER_BYTES)
      throw new Error(`the header of frame ${index} is corrupt or was never written: its size is ${headerBytes} bytes`);
    const line = createLinePath(
      [0, 8, 16, 24].map((byteOffset) => frameHeader.readDoubleLE(FRAME_HEADER.coordinates + byteOffset)),
      lateralMm,
    );
    // For a circle the second point is the centre, so the two are a radius apart.
    const length = line?.kind === 'line' ? Math.hypot(line.end[0] - line.start[0], line.end[1] - line.start[1]) : NaN;
    const isCircle =
      header.readInt32LE(FILE_HEADER.pattern) === CIRCLE_PATTERN || Math.abs((2 * Math.PI * length) / width - 1) < 0.02;
    framePositions.push({
      course: isCircle ? { kind: 'circle' } : line,
      offsetUm: spacingUm > 0 ? index * spacingUm : undefined,
    });
    frames.push({ format: 'vol', file, offset, headerBytes, width, height });
    offset += headerBytes + 4 * width * height;
  }
  if (offset > fileBytes) throw createTruncationError(offset, fileBytes);

  const eye = parseEye(header.toString('latin1', FILE_HEADER.eye, FILE_HEADER.eye + 2));
  return {
    eye,
    scale: { x: 1000 * lateralMm, y: 1000 * header.readDoubleLE(FILE_HEADER.scaleY) },
    acquiredAt: readExamTime(header),
    framePositions,
    frames,
  };
}

export async function readVolFrame({
  file,
  offset,
  headerBytes,
  width,
  height,
}: Extract<FrameSource, { format: 'vol' }>): Promise<{ picture: Picture; lines: StoredLines }> {
  const header = await readRange(file, { offset, length: headerBytes });
  const raw = new Float32Array(
    (await readRange(file, { offset: offset + headerBytes, length: 4 * width * height })).buffer,
  );
  // The device stores intensities in [0, 1] and displays their fourth root. A converted file may store grey values.
  const isGrey = raw.some((value) => value > 2 && value < MIN_INVALID_VALUE);
  const samples = new Uint8Array(raw.length);
  for (let pixelIndex = 0; pixelIndex < raw.length; pixelIndex++) {
    const value = raw[pixelIndex]!;
    if (value > 0 && value < MIN_INVALID_VALUE)
      samples[pixelIndex] = Math.min(255, (isGrey ? value : 255 * Math.sqrt(Math.sqrt(value))) + 0.5);
  }

  const lines = Object.entries(LINE_INDEXES).flatMap(([name, index]) => {
    const start = header.readUInt32LE(FRAME_HEADER.linesOffset) + 4 * width * index;
    if (index >= header.readInt32LE(FRAME_HEADER.lineCount) || start + 4 * width > headerBytes) return [];
    return [
      [
        name,
        decodeStoredLine(
          Array.from({ length: width }, (_, x) => header.readFloatLE(start + 4 * x)),
          height,
        ),
      ],
    ];
  });
  return { picture: { width, height, channels: 1, samples }, lines: Object.fromEntries(lines) };
}
