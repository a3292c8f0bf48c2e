import { createPlane, type Plane } from './plane.ts';

/** Exported grey values are the fourth root of the measured intensity. */
const DISPLAY_ROOT = 4;

/**
 * Girard's attenuation compensation with contrast enhancement: each pixel's intensity to the power `exponent`, divided
 * by the sum of those powers from that pixel to the bottom of its column. The divisor is at least `floor` times the
 * column's total, which limits noise amplification in the last rows. The result is encoded with DISPLAY_ROOT, like the
 * input.
 */
export function compensateAttenuation(image: Plane, exponent: number, floor: number): Plane {
  const { width, height, pixels } = image;
  const energies = Float64Array.from({ length: 256 }, (_, value) => (value / 255) ** (DISPLAY_ROOT * exponent));
  const minSums = new Float64Array(width).fill(Number.MIN_VALUE);
  for (let y = 0, index = 0; y < height; y++) {
    for (let x = 0; x < width; x++, index++) minSums[x]! += floor * energies[pixels[index]!]!;
  }
  const result = createPlane(image);
  const sumsBelow = new Float64Array(width);
  for (let y = height - 1; y >= 0; y--) {
    for (let x = 0, index = y * width; x < width; x++, index++) {
      const energy = energies[pixels[index]!]!;
      sumsBelow[x]! += energy;
      result.pixels[index] = 255 * Math.sqrt(Math.sqrt(energy / Math.max(sumsBelow[x]!, minSums[x]!))) + 0.5;
    }
  }
  return result;
}
