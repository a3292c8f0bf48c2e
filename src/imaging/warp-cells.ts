// The inner loops of a warp, for one mesh cell. Coordinates are fixed point with 12 fractional bits, which allows
// 500,000 pixels per axis. These constants and MESH_SPACING (16) are written as literals, because the bundler converts
// module constants to variables.
import { createDataView, type Plane } from './plane.ts';

/** `pixelWord` packs the 2 x 2 neighbourhood of (x, y): the upper pair in the low bytes, then the lower pair. */
function interpolateBilinear(pixelWord: number, x: number, y: number): number {
  const left = pixelWord & 0xff00ff;
  const packedRows = ((left << 8) + Math.imul(((pixelWord >> 8) & 0xff00ff) - left, (x >> 4) & 255)) | 0;
  const upper = packedRows & 65535;
  return ((upper << 8) + Math.imul((packedRows >>> 16) - upper, (y >> 4) & 255) + 32768) >> 16;
}

/** Index of the pixel at the floor of the fixed-point coordinates (x, y). */
const getPixelIndex = (width: number, x: number, y: number) => (Math.imul(y >> 12, width) + (x >> 12)) | 0;

function sampleBilinear(image: DataView, width: number, x: number, y: number): number {
  const index = getPixelIndex(width, x, y);
  return interpolateBilinear(image.getUint16(index, true) | (image.getUint16((index + width) | 0, true) << 16), x, y);
}

const toFixedPoint = (coordinate: number) => Math.floor(coordinate * 4096 + 0.5) | 0;

const interpolateLinear = (from: number, to: number, sixteenths: number) =>
  (from + (Math.imul(to - from, sixteenths) >> 4)) | 0;

/** The source coordinates, on one axis, of the four corners of a mesh cell. */
export class CellCorners {
  min = 0;
  max = 0;
  #topLeft = 0;
  #topRight = 0;
  #bottomLeft = 0;
  #bottomRight = 0;

  loadCell(coordinates: Float64Array, node: number, columns: number): void {
    this.#topLeft = toFixedPoint(coordinates[node]!);
    this.#topRight = toFixedPoint(coordinates[node + 1]!);
    this.#bottomLeft = toFixedPoint(coordinates[node + columns]!);
    this.#bottomRight = toFixedPoint(coordinates[node + columns + 1]!);
    this.min = Math.min(this.#topLeft, this.#topRight, this.#bottomLeft, this.#bottomRight);
    this.max = Math.max(this.#topLeft, this.#topRight, this.#bottomLeft, this.#bottomRight);
  }

  getRowStart(row: number): number {
    return interpolateLinear(this.#topLeft, this.#bottomLeft, row);
  }

  /** Rounded towards zero, so that every coordinate stays within [min, max]. */
  getRowStep(row: number, start: number): number {
    const length = (interpolateLinear(this.#topRight, this.#bottomRight, row) - start) | 0;
    return (length + ((length >> 31) & 15)) >> 4;
  }
}

/** Writes target rows, starting at `targetIndex`, by sampling the source along straight lines. */
export class Sampler {
  readonly #source: DataView;
  readonly #width: number;
  readonly #lastX: number;
  readonly #lastY: number;
  readonly #target: DataView;
  readonly #stride: number;

  constructor(source: Plane, target: Plane) {
    this.#source = createDataView(source.pixels);
    this.#width = source.width | 0;
    this.#lastX = (source.width - 1) << 12;
    this.#lastY = (source.height - 1) << 12;
    this.#target = createDataView(target.pixels);
    this.#stride = target.width | 0;
  }

  /**
   * Whether every point in the range has a full 2 x 2 neighbourhood. All methods except `sampleRowClipped` require it.
   */
  containsRange(left: number, top: number, right: number, bottom: number): boolean {
    return (left | top) >= 0 && right < this.#lastX && bottom < this.#lastY;
  }

  /** Unrolled by two to share bounds checks and stores. V8 stops inlining `sampleBilinear` at higher unroll factors. */
  sampleRowBilinear(targetIndex: number, x: number, y: number, stepX: number, stepY: number): void {
    const source = this.#source;
    const width = this.#width;
    const target = this.#target;
    for (
      const end = (targetIndex + 16) | 0;
      targetIndex < end;
      targetIndex = (targetIndex + 2) | 0, x = (x + stepX) | 0, y = (y + stepY) | 0
    ) {
      const first = sampleBilinear(source, width, x, y);
      const second = sampleBilinear(source, width, (x = (x + stepX) | 0), (y = (y + stepY) | 0));
      target.setUint16(targetIndex, first | (second << 8), true);
    }
  }

  sampleRowNearest(targetIndex: number, x: number, y: number, stepX: number, stepY: number): void {
    const source = this.#source;
    const width = this.#width;
    const target = this.#target;
    for (
      const end = (targetIndex + 16) | 0;
      targetIndex < end;
      targetIndex = (targetIndex + 2) | 0, x = (x + stepX) | 0, y = (y + stepY) | 0
    ) {
      const first = source.getUint8(getPixelIndex(width, x + 2048, y + 2048));
      const second = source.getUint8(getPixelIndex(width, (x = (x + stepX) | 0) + 2048, (y = (y + stepY) | 0) + 2048));
      target.setUint16(targetIndex, first | (second << 8), true);
    }
  }

  /** Fast path: if the cell's source region has a single label, fills the cell with it and returns true. */
  fillIfUniform(targetIndex: number, xs: CellCorners, ys: CellCorners): boolean {
    const source = this.#source;
    const width = this.#width;
    // Offset from the region's first column to its last 4-byte word.
    const span = ((xs.max >> 12) - (xs.min >> 12) - 2) | 0;
    if (span < 0) return false;
    const first = getPixelIndex(width, xs.min, ys.min);
    const pixelWord = Math.imul(source.getUint8(first), 0x01010101);
    for (
      let index = first, last = (getPixelIndex(width, xs.min, ys.max) + width) | 0;
      index <= last;
      index = (index + width) | 0
    ) {
      let differingBits = source.getInt32((index + span) | 0, true) ^ pixelWord;
      for (let x = 0; x < span; x = (x + 4) | 0) differingBits |= source.getInt32((index + x) | 0, true) ^ pixelWord;
      if (differingBits !== 0) return false;
    }
    for (let row = 0; row < 16; row++, targetIndex = (targetIndex + this.#stride) | 0)
      for (let x = 0; x < 16; x += 4) this.#target.setInt32((targetIndex + x) | 0, pixelWord, true);
    return true;
  }

  /** Skips target pixels whose coordinates are outside the source. */
  sampleRowClipped(
    targetIndex: number,
    end: number,
    x: number,
    y: number,
    stepX: number,
    stepY: number,
    isBilinear: boolean,
  ): void {
    const source = this.#source;
    const width = this.#width;
    for (; targetIndex < end; targetIndex++, x += stepX, y += stepY) {
      if ((x | y) < 0 || x > this.#lastX || y > this.#lastY) continue;
      const index = isBilinear ? getPixelIndex(width, x, y) : getPixelIndex(width, x + 2048, y + 2048);
      const value = isBilinear
        ? interpolateBilinear(
            this.#readPixelPair(index, x) | (this.#readPixelPair(y < this.#lastY ? index + width : index, x) << 16),
            x,
            y,
          )
        : source.getUint8(index);
      this.#target.setUint8(targetIndex, value);
    }
  }

  #readPixelPair(index: number, x: number): number {
    return x < this.#lastX ? this.#source.getUint16(index, true) : this.#source.getUint8(index);
  }
}
