import { createPlane, cropPlane, type Plane, type Size } from './plane.ts';

export interface Tile {
  left: number;
  top: number;
  image: Plane;
}

/** Evenly spaced offsets of tiles that cover `length` and overlap by at least the fraction `overlap`. */
function computeTileOffsets(length: number, tileLength: number, overlap: number): number[] {
  const maxOffset = Math.max(0, length - tileLength);
  const stepCount = Math.ceil(maxOffset / (tileLength * (1 - overlap)));
  return Array.from({ length: stepCount + 1 }, (_, index) => Math.round((index * maxOffset) / Math.max(1, stepCount)));
}

/** An image smaller than a tile is zero-padded. */
export const splitIntoTiles = (image: Plane, size: Size, overlap: number): Tile[] =>
  computeTileOffsets(image.height, size.height, overlap).flatMap((top) =>
    computeTileOffsets(image.width, size.width, overlap).map((left) => ({
      left,
      top,
      image: cropPlane(image, { left, top, ...size }),
    })),
  );

/** Weights peak at the centre, where a network has the most context, and are positive everywhere. */
const createTriangularWindow = (length: number) =>
  Float32Array.from({ length }, (_, index) => Math.min(index + 1, length - index));

/** The weighted mean of tiles of one size that cover an image. */
export function blendTiles(tiles: Tile[], { width, height }: Size): Plane {
  const [sums, weights] = [new Float32Array(width * height), new Float32Array(width * height)];
  const [windowX, windowY] = [
    createTriangularWindow(tiles[0]!.image.width),
    createTriangularWindow(tiles[0]!.image.height),
  ];
  for (const { left, top, image } of tiles) {
    for (let y = 0; y < Math.min(image.height, height - top); y++) {
      for (let x = 0, index = (top + y) * width + left; x < Math.min(image.width, width - left); x++, index++) {
        sums[index]! += windowX[x]! * windowY[y]! * image.pixels[y * image.width + x]!;
        weights[index]! += windowX[x]! * windowY[y]!;
      }
    }
  }
  const result = createPlane({ width, height });
  for (let index = 0; index < sums.length; index++) result.pixels[index] = sums[index]! / weights[index]! + 0.5;
  return result;
}
