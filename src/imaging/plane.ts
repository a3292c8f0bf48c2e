import { allocateSharedBytes } from '../util/shared-memory.ts';

export interface Size {
  width: number;
  height: number;
}

/** One byte for each pixel, row by row. */
export interface Plane extends Size {
  pixels: Uint8Array;
}

export const createPlane = ({ width, height }: Size): Plane => ({
  width,
  height,
  pixels: allocateSharedBytes(width * height),
});

export const clamp = (value: number, low: number, high: number): number => Math.min(high, Math.max(low, value));

export interface Rectangle extends Size {
  left: number;
  top: number;
}

/** Copies a rectangle to `target` in row-major order. Elements that lie outside the plane are not written. */
export function copyRectangle(plane: Plane, { left, top, width, height }: Rectangle, target: Uint8Array): void {
  const [start, end] = [clamp(left, 0, plane.width), clamp(left + width, 0, plane.width)];
  for (let y = Math.max(0, top); start < end && y < Math.min(plane.height, top + height); y++) {
    target.set(plane.pixels.subarray(y * plane.width + start, y * plane.width + end), (y - top) * width + start - left);
  }
}

/** Pixels outside the plane are 0. */
export function cropPlane(plane: Plane, rectangle: Rectangle): Plane {
  const result = createPlane(rectangle);
  copyRectangle(plane, rectangle, result.pixels);
  return result;
}

/** Pads or crops at the bottom and the right. */
export const padOrCropPlane = (plane: Plane, { width, height }: Size): Plane =>
  plane.width === width && plane.height === height ? plane : cropPlane(plane, { left: 0, top: 0, width, height });

/** Like `cropPlane`, mirrored horizontally. */
export function cropPlaneMirrored(plane: Plane, rectangle: Rectangle): Plane {
  const result = cropPlane(plane, rectangle);
  const { width, height, pixels } = result;
  for (let y = 0; y < height; y++) pixels.subarray(y * width, (y + 1) * width).reverse();
  return result;
}

export const createDataView = ({ buffer, byteOffset, byteLength }: Uint8Array): DataView =>
  new DataView(buffer, byteOffset, byteLength);

/** The pixelwise mean, rounded up, of the first plane and the horizontally mirrored second plane. */
export function averageWithMirrored(plane: Plane, { width, height, pixels: other }: Plane): Plane {
  const result = createPlane(plane);
  const [planeView, otherView, resultView] = [
    createDataView(plane.pixels),
    createDataView(other),
    createDataView(result.pixels),
  ];
  for (let start = 0; start < width * height; start += width) {
    // Most rows of a probability map are all zero.
    if (!hasMaskedBits(planeView, start, start + width, -1) && !hasMaskedBits(otherView, start, start + width, -1))
      continue;
    let x = 0;
    // Four pixels at once. Reading them in the other byte order mirrors them.
    for (; x + 4 <= width; x += 4) {
      const a = planeView.getInt32(start + x, true);
      const b = otherView.getInt32(start + width - x - 4, false);
      if (a | b) resultView.setInt32(start + x, ((a | b) - (((a ^ b) & 0xfefefefe) >>> 1)) | 0, true);
    }
    for (; x < width; x++)
      result.pixels[start + x] = (plane.pixels[start + x]! + other[start + width - 1 - x]! + 1) >> 1;
  }
  return result;
}

function hasMaskedBits(view: DataView, start: number, end: number, mask: number): boolean {
  let combinedBits = 0;
  let index = start;
  for (; index + 16 <= end; index += 16)
    combinedBits |=
      view.getInt32(index, true) |
      view.getInt32(index + 4, true) |
      view.getInt32(index + 8, true) |
      view.getInt32(index + 12, true);
  for (; index < end; index++) combinedBits |= view.getUint8(index);
  return (combinedBits & mask) !== 0;
}

/** The smallest row range [first, end) that contains every pixel with a value of at least 2 ** `bit`. */
export function findRowRangeAtLeast({ width, height, pixels }: Plane, bit: number): [number, number] {
  const [view, mask] = [createDataView(pixels), Math.imul((255 << bit) & 255, 0x01010101)];
  let [first, end] = [0, height];
  while (first < end && !hasMaskedBits(view, first * width, (first + 1) * width, mask)) first++;
  while (first < end && !hasMaskedBits(view, (end - 1) * width, end * width, mask)) end--;
  return [first, end];
}
