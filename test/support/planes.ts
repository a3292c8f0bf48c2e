import type { Plane } from '../../src/imaging/plane.ts';

export const generatePlane = (width: number, height: number, getValue: (x: number, y: number) => number): Plane => ({
  width,
  height,
  pixels: Uint8Array.from({ length: width * height }, (_, index) => getValue(index % width, Math.floor(index / width))),
});
