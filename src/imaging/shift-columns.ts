import { createPlane, type Plane } from './plane.ts';

/** Shifts each column up by its offset, into a plane of `height` rows. Rows outside the source are 0. */
export function shiftColumns(plane: Plane, offsets: Int32Array, height: number): Plane {
  const { width, pixels } = plane;
  const result = createPlane({ width, height });
  const [target, length] = [result.pixels, pixels.length | 0];
  const indexOffsets = offsets.map((offset) => offset * width);
  for (let y = 0, index = 0; y < height; y++) {
    for (let x = 0; x < indexOffsets.length; x++, index++) {
      const sourceIndex = (index + indexOffsets[x]!) | 0;
      if (sourceIndex >= 0 && sourceIndex < length) target[index] = pixels[sourceIndex]!;
    }
  }
  return result;
}
