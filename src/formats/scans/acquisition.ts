import type { Picture } from '../picture.ts';
import type { Scale } from '../scale.ts';

export type Eye = 'OD' | 'OS';

/** A position on the fundus image, in lateral pixels of the scan. x increases rightwards and y downwards. */
export type Point = readonly [number, number];

/** The path of a B-scan on the fundus. A line spans the outer edges of the first and last columns. */
export type ScanPath = { kind: 'line'; start: Point; end: Point } | { kind: 'circle' };

export interface ByteRange {
  offset: number;
  length: number;
}

/** The device's own segmentation: the row of each boundary in each column, or NaN where it is missing. */
export type StoredLines = Partial<Record<'ilm' | 'bm' | 'csi', Float64Array>>;

/** Everything that a worker needs to decode one B-scan. */
export type FrameSource =
  | { format: 'picture'; file: string; page?: number; size?: { width: number; height: number }; lines?: StoredLines }
  | { format: 'vol'; file: string; offset: number; headerBytes: number; width: number; height: number }
  | {
      format: 'dicom';
      file: string;
      byteRanges: ByteRange[];
      syntax: string;
      width: number;
      height: number;
      bits: number;
      storedBits: number;
      inverted: boolean;
    }
  | { format: 'decoded'; picture: Picture };

export interface FramePosition {
  course?: ScanPath;
  /** Distance from the first frame, for a stack whose position on the fundus is unknown. */
  offsetUm?: number;
}

/** B-scans acquired together. Contains no personal identifiers. */
export interface Acquisition {
  eye?: Eye;
  scale?: Scale;
  /** As the device stored it, without a time zone. */
  acquiredAt?: string;
  /** True for an ordinary image file, which may also contain margins or a fundus image. */
  isPlainImage?: boolean;
  framePositions: FramePosition[];
  /** One per element of `framePositions`. */
  frames: Iterable<FrameSource> | AsyncIterable<FrameSource>;
}

export function parseEye(text: unknown): Eye | undefined {
  const name = String(text).trim().toUpperCase();
  return ['OD', 'R', 'RIGHT'].includes(name) ? 'OD' : ['OS', 'L', 'LEFT'].includes(name) ? 'OS' : undefined;
}

/**
 * `coordinates` is [x1, y1, x2, y2], and `unit` is the width of a lateral pixel in the same units. Returns undefined if
 * the length is zero or not finite.
 */
export function createLinePath(coordinates: number[], unit: number): ScanPath | undefined {
  const [x1, y1, x2, y2] = coordinates.map((value) => value / unit) as [number, number, number, number];
  const length = Math.hypot(x2 - x1, y2 - y1);
  return length > 0 && length < Infinity ? { kind: 'line', start: [x1, y1], end: [x2, y2] } : undefined;
}

/** Heidelberg marks a missing value with the largest float32. */
export const decodeStoredLine = (rows: ArrayLike<number>, height: number): Float64Array =>
  Float64Array.from(rows, (row) => (row > 0 && row <= height ? row : NaN));
