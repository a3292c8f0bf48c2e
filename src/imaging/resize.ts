import { clamp, createPlane, type Plane, type Size } from './plane.ts';

/** Integer downsampling factors: `x` for columns and `y` for rows. */
export interface ShrinkFactor {
  x: number;
  y: number;
}

export const UNIT_FACTOR: ShrinkFactor = { x: 1, y: 1 };

const getShrunkSize = ({ width, height }: Size, factor: ShrinkFactor): Size => ({
  width: Math.ceil(width / factor.x),
  height: Math.ceil(height / factor.y),
});

/** Averages each block of pixels. A block at the edge may be smaller. */
export function shrinkImage(image: Plane, factor: ShrinkFactor): Plane {
  if (factor.x * factor.y === 1) return image;
  const result = createPlane(getShrunkSize(image, factor));
  const { width, height, pixels } = image;
  const columnSums = new Uint32Array(width);
  for (let row = 0; row < result.height; row++) {
    const rowCount = Math.min(factor.y, height - row * factor.y);
    columnSums.fill(0);
    for (let y = row * factor.y; y < row * factor.y + rowCount; y++) {
      for (let x = 0; x < width; x++) columnSums[x]! += pixels[y * width + x]!;
    }
    for (let column = 0; column < result.width; column++) {
      const columnCount = Math.min(factor.x, width - column * factor.x);
      let sum = 0;
      for (let x = 0; x < columnCount; x++) sum += columnSums[column * factor.x + x]!;
      result.pixels[row * result.width + column] = sum / (rowCount * columnCount) + 0.5;
    }
  }
  return result;
}

/** Samples one pixel per block. The sampled row varies with the column, so boundary positions are unbiased. */
export function shrinkLabels(labels: Plane, factor: ShrinkFactor): Plane {
  if (factor.x * factor.y === 1) return labels;
  const result = createPlane(getShrunkSize(labels, factor));
  for (let row = 0; row < result.height; row++) {
    for (let column = 0; column < result.width; column++) {
      const y = Math.min(row * factor.y + (column % factor.y), labels.height - 1);
      const x = Math.min(column * factor.x + (row % factor.x), labels.width - 1);
      result.pixels[row * result.width + column] = labels.pixels[y * labels.width + x]!;
    }
  }
  return result;
}

/** Maps the centre of pixel `original` to a coordinate on a shrunk axis of `count` pixels. */
export const toShrunkCoordinate = (original: number, factor: number, count: number): number =>
  clamp((original + 0.5) / factor - 0.5, 0, count - 1);

/** Undoes `shrinkImage` by bilinear interpolation. */
export function enlargeImage(image: Plane, factor: ShrinkFactor, size: Size): Plane {
  if (factor.x * factor.y === 1) return image;
  const result = createPlane(size);
  const { width, height, pixels } = image;
  const sourceColumns = Float32Array.from({ length: size.width }, (_, column) =>
    toShrunkCoordinate(column, factor.x, width),
  );
  const blended = new Float32Array(width + 1);
  for (let row = 0; row < size.height; row++) {
    const y = toShrunkCoordinate(row, factor.y, height);
    const [upper, lower, weightY] = [Math.floor(y) * width, Math.ceil(y) * width, y % 1];
    let combinedBits = 0;
    for (let x = 0; x < width; x++) {
      combinedBits |= pixels[upper + x]! | pixels[lower + x]!;
      blended[x] = pixels[upper + x]! + (pixels[lower + x]! - pixels[upper + x]!) * weightY + 0.5;
    }
    // Most rows of a probability map are all zero.
    if (combinedBits === 0) continue;
    for (let column = 0, index = row * size.width; column < size.width; column++, index++) {
      const left = sourceColumns[column]! | 0;
      result.pixels[index] = blended[left]! + (blended[left + 1]! - blended[left]!) * (sourceColumns[column]! - left);
    }
  }
  return result;
}
