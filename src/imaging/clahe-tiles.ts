// CLAHE's inner loops. The lookup tables are closure constants, for which V8 omits bounds checks when the index is
// masked. It keeps the checks for arguments and for module constants, which the bundler converts to variables.
import type { Rectangle } from './plane.ts';

export const LEVEL_COUNT = 256;

/** The interval [start, end) between the centres of two adjacent tiles. `weight` is the second tile's at `start`. */
export interface Span {
  start: number;
  end: number;
  weight: number;
  /** Increase of `weight` per pixel. */
  weightStep: number;
}

export const claheKernels = (() => {
  const counts = new Int32Array(LEVEL_COUNT);
  /** Maps each grey value to its gamma-corrected value. Valid from `minValue` to `maxValue`. */
  const gammaTable = new Uint8Array(LEVEL_COUNT);
  // Indexed by grey value: the outputs of the four tiles around the current cell. Each word packs the upper tile's
  // output in its low 16 bits and the lower tile's in its high 16 bits.
  const scaledLeftValues = new Int32Array(LEVEL_COUNT);
  const rightValues = new Int32Array(LEVEL_COUNT);
  const deltas = new Int32Array(LEVEL_COUNT);

  const addToBin = (value: number, amount: number) => (counts[value] = (counts[value]! + amount) | 0);

  /** `weightX` is 16.16 fixed point, from 0 to `weightScale`. The two row weights sum to 2^23 / `weightScale`. */
  function interpolateValue(value: number, weightX: number, upperWeight: number, lowerWeight: number): number {
    const packedValues = (scaledLeftValues[value]! + Math.imul(deltas[value]!, weightX >> 16)) | 0;
    return (
      (Math.imul(packedValues & 65535, upperWeight) + Math.imul(packedValues >>> 16, lowerWeight) + 0x400000) >> 23
    );
  }

  return {
    gammaTable,

    /** Returns a shared buffer, valid until the next call of any method. */
    computeHistogram(pixels: DataView, stride: number, { left, top, width, height }: Rectangle): Int32Array {
      counts.fill(0);
      for (let y = top; y < top + height; y++) {
        let index = (y * stride + left) | 0;
        const end = (index + width) | 0;
        for (const lastWordIndex = (end - 4) | 0; index <= lastWordIndex; index = (index + 4) | 0) {
          const pixelWord = pixels.getInt32(index, true);
          addToBin(pixelWord & 255, 1);
          addToBin((pixelWord >> 8) & 255, 1);
          addToBin((pixelWord >> 16) & 255, 1);
          addToBin(pixelWord >>> 24, 1);
        }
        for (; index < end; index++) addToBin(pixels.getUint8(index), 1);
      }
      return counts;
    },

    /**
     * Clips the histogram at offset `start` to `limit`, redistributes the excess over all bins, and overwrites it with
     * its scaled cumulative sum.
     */
    equaliseTile(
      tiles: Int32Array,
      start: number,
      minValue: number,
      maxValue: number,
      area: number,
      limit: number,
    ): void {
      counts.fill(0);
      let excess = area | 0;
      for (let value = minValue | 0; value <= maxValue; value = (value + 1) | 0) {
        const sourceCount = tiles[(start + value) | 0]!;
        const bin = gammaTable[value & 255]!;
        // Branchless min(sourceCount, limit - counts[bin]).
        const freeCapacity = (limit - counts[bin]! - sourceCount) | 0;
        const acceptedCount = (sourceCount + (freeCapacity & (freeCapacity >> 31))) | 0;
        addToBin(bin, acceptedCount);
        excess = (excess - acceptedCount) | 0;
      }
      const excessPerBin = excess >> 8;
      const remainder = excess & 255;
      const spacing = (256 / Math.max(1, remainder)) | 0;
      for (let extra = 0; extra < remainder; extra++) addToBin(Math.imul(extra, spacing) & 255, 1);
      const scale = 255 / area;
      for (let value = 0, total = 0; value < 256; value++)
        tiles[(start + value) | 0] = (total = (total + counts[value]! + excessPerBin) | 0) * scale + 0.5;
    },

    /**
     * Advances one cell to the right. `upper` and `lower` are the offsets in `curves` of the new right-hand tiles.
     * `weightScale` is at most 256.
     */
    advanceCell(
      curves: Int32Array,
      upper: number,
      lower: number,
      minValue: number,
      maxValue: number,
      weightScale: number,
    ): void {
      for (let next = minValue | 0; next <= maxValue; next = (next + 1) | 0) {
        const value = next & 255;
        const bin = gammaTable[value]!;
        const left = rightValues[value]!;
        const right = curves[(upper + bin) | 0]! | (curves[(lower + bin) | 0]! << 16);
        scaledLeftValues[value] = Math.imul(left, weightScale);
        rightValues[value] = right;
        deltas[value] = right - left;
      }
    },

    fillCell(source: DataView, target: DataView, stride: number, columns: Span, rows: Span, weightScale: number): void {
      const start = ((columns.weight * weightScale + 0.5) * 65536) | 0;
      const step = Math.round(columns.weightStep * weightScale * 65536) | 0;
      const rowWeightScale = Math.round(2 ** 23 / weightScale) | 0;
      for (let y = rows.start; y < rows.end; y++) {
        const lowerWeight = ((rows.weight + (y - rows.start) * rows.weightStep) * rowWeightScale + 0.5) | 0;
        const upperWeight = (rowWeightScale - lowerWeight) | 0;
        const end = (y * stride + columns.end) | 0;
        let index = (y * stride + columns.start) | 0;
        let weightX = start;
        for (
          const lastWordIndex = (end - 4) | 0;
          index <= lastWordIndex;
          index = (index + 4) | 0, weightX = (weightX + step) | 0
        ) {
          const pixelWord = source.getInt32(index, true);
          let outputWord = interpolateValue(pixelWord & 255, weightX, upperWeight, lowerWeight);
          outputWord |=
            interpolateValue((pixelWord >> 8) & 255, (weightX = (weightX + step) | 0), upperWeight, lowerWeight) << 8;
          outputWord |=
            interpolateValue((pixelWord >> 16) & 255, (weightX = (weightX + step) | 0), upperWeight, lowerWeight) << 16;
          outputWord |=
            interpolateValue(pixelWord >>> 24, (weightX = (weightX + step) | 0), upperWeight, lowerWeight) << 24;
          target.setInt32(index, outputWord, true);
        }
        for (; index < end; index++, weightX = (weightX + step) | 0)
          target.setUint8(index, interpolateValue(source.getUint8(index), weightX, upperWeight, lowerWeight));
      }
    },
  };
})();
