import type { SmoothNoise } from './noise.ts';

/**
 * One image column, in dB. It covers rows -`height` to `height`, because tissue above the frame is mirrored into it.
 */
export class AScan {
  readonly height: number;
  readonly rowUm: number;
  /** Row r is at index `height + r`. */
  readonly levels: Float32Array;
  readonly labels: Uint8Array;

  constructor(height: number, rowUm: number) {
    this.height = height;
    this.rowUm = rowUm;
    this.levels = new Float32Array(2 * height);
    this.labels = new Uint8Array(2 * height);
  }

  /** Index of the first row whose centre is at or below `depth`, in micrometres. */
  getIndexAt(depth: number): number {
    return Math.max(0, Math.min(2 * this.height, Math.ceil(depth / this.rowUm - 0.5) + this.height));
  }

  /** Depth of the row centre, in micrometres. */
  getDepthAt(index: number): number {
    return (index - this.height + 0.5) * this.rowUm;
  }

  /** Sets depths `top` to `bottom` to `level`. A partly covered row is blended in proportion to its coverage. */
  fillLevel(top: number, bottom: number, level: number): void {
    const from = Math.max(0, top / this.rowUm + this.height);
    const to = Math.min(2 * this.height, bottom / this.rowUm + this.height);
    for (let index = Math.floor(from); index < to; index++) {
      this.levels[index]! += (level - this.levels[index]!) * (Math.min(to, index + 1) - Math.max(from, index));
    }
  }

  /**
   * Samples `noise` at the lateral position `x` for the rows from depth `top` to `bottom`; element 0 is at index
   * `getIndexAt(top)`. Features are `heightUm` high and move with the depth `origin`.
   */
  sampleNoise(
    noise: SmoothNoise,
    x: number,
    heightUm: number,
    top: number,
    bottom: number,
    origin = top,
  ): Float32Array {
    const first = this.getIndexAt(top);
    return noise.sampleColumn(
      x,
      (this.getDepthAt(first) - origin) / heightUm,
      this.rowUm / heightUm,
      this.getIndexAt(bottom) - first,
    );
  }

  fillLabel(top: number, bottom: number, label: number): void {
    this.labels.fill(label, this.getIndexAt(top), this.getIndexAt(bottom));
  }
}
