import type { Plane } from './plane.ts';

/** Each pixel is packed as value + value^2 * SQUARE_SCALE, so that one exact float64 sum holds both sums. */
const SQUARE_SCALE = 2 ** 22;

export interface NiblackWindow {
  /** In rows. */
  radius: number;
  /** Width of the disc divided by its height. The disc's area must not exceed 16,000 pixels. */
  aspectRatio: number;
  k: number;
}

/**
 * Prefix sums of `rowCount` rows from row `top`. Pixels outside the image count as zero, and each row has `margin`
 * extra columns on both sides, so disc lookups need no clipping.
 */
function computePrefixSums(
  { width, height, pixels }: Plane,
  margin: number,
  top: number,
  rowCount: number,
): Float64Array {
  const [stride, squareScale] = [width + 2 * margin + 1, SQUARE_SCALE];
  const sums = new Float64Array(stride * rowCount);
  for (let y = Math.max(0, top); y < Math.min(height, top + rowCount); y++) {
    let total = 0;
    let index = (y - top) * stride + margin + 1;
    for (let sourceIndex = y * width; sourceIndex < (y + 1) * width; sourceIndex++)
      sums[index++] = total += pixels[sourceIndex]! * (1 + pixels[sourceIndex]! * squareScale);
    sums.fill(total, index, index + margin);
  }
  return sums;
}

/**
 * Niblack's local threshold: a pixel is dark if it is at most the mean plus `k` SDs of a disc around it. The disc is
 * ImageJ's, clipped to the image. Only rows in [first, end) may be queried.
 */
export class NiblackThreshold {
  readonly #image: Plane;
  readonly #k: number;
  readonly #top: number;
  readonly #prefixSums: Float64Array;
  /** Half-width of the disc, indexed by the distance from its centre row. */
  readonly #halfWidths: Int32Array;
  readonly #discSums: Float64Array;

  constructor(image: Plane, { radius, aspectRatio, k }: NiblackWindow, [first, end] = [0, image.height]) {
    this.#image = image;
    this.#k = k;
    this.#top = first - radius;
    this.#halfWidths = Int32Array.from(
      { length: radius + 1 },
      (_, rowOffset) => aspectRatio * Math.sqrt(radius ** 2 + 1 - rowOffset ** 2),
    );
    this.#prefixSums = computePrefixSums(image, this.#halfWidths[0]!, this.#top, end - first + 2 * radius);
    this.#discSums = new Float64Array(image.width);
  }

  /** Increments `counts[x]` for each dark pixel of row `y` with x in [startColumn, endColumn). */
  countDarkPixels(y: number, startColumn: number, endColumn: number, counts: Int32Array): void {
    const { width, pixels } = this.#image;
    const [discSums, halfWidth, k] = [this.#sumDiscs(y, startColumn, endColumn), this.#halfWidths[0]!, this.#k];
    const unclippedArea = this.#computeDiscArea(halfWidth, y);
    for (let x = startColumn; x < endColumn; x++) {
      const area = x >= halfWidth && x < width - halfWidth ? unclippedArea : this.#computeDiscArea(x, y);
      const sumOfSquares = Math.floor(discSums[x]! / SQUARE_SCALE);
      const mean = (discSums[x]! - sumOfSquares * SQUARE_SCALE) / area;
      counts[x]! += Number(
        pixels[y * width + x]! <= mean + k * Math.sqrt(Math.max(0, sumOfSquares / area - mean * mean)),
      );
    }
  }

  #sumDiscs(y: number, startColumn: number, endColumn: number): Float64Array {
    const [sums, discSums, halfWidths] = [this.#prefixSums, this.#discSums, this.#halfWidths];
    const stride = this.#image.width + 2 * halfWidths[0]! + 1;
    const centre = (y - this.#top) * stride + halfWidths[0]!;
    for (let x = startColumn; x < endColumn; x++)
      discSums[x] = sums[centre + x + halfWidths[0]! + 1]! - sums[centre + x - halfWidths[0]!]!;
    for (let rowOffset = 1; rowOffset < halfWidths.length; rowOffset++) {
      const above = (centre - rowOffset * stride - halfWidths[rowOffset]!) | 0;
      const below = (above + 2 * rowOffset * stride) | 0;
      const span = (2 * halfWidths[rowOffset]! + 1) | 0;
      for (let x = startColumn; x < endColumn; x++)
        discSums[x]! += sums[above + span + x]! - sums[above + x]! + (sums[below + span + x]! - sums[below + x]!);
    }
    return discSums;
  }

  #computeDiscArea(x: number, y: number): number {
    const { width, height } = this.#image;
    const radius = this.#halfWidths.length - 1;
    let area = 0;
    for (let row = Math.max(0, y - radius); row < Math.min(height, y + radius + 1); row++) {
      const halfWidth = this.#halfWidths[Math.abs(row - y)]!;
      area += Math.min(width, x + halfWidth + 1) - Math.max(0, x - halfWidth);
    }
    return area;
  }
}
