import type { Picture } from '../formats/picture.ts';
import { createPlane, type Plane } from './plane.ts';

const COMMON_BIT_DEPTHS = [8, 10, 12, 14, 16];

/** Returns the right shift that gives 8-bit values. Devices store 10 to 14 bits in 16-bit files. */
function countExcessBits(samples: Picture['samples']): number {
  if (samples instanceof Uint8Array) return 0;
  let usedBits = 0;
  for (let i = 0; i < samples.length; i++) usedBits |= samples[i]!;
  return COMMON_BIT_DEPTHS.find((depth) => usedBits < 2 ** depth)! - 8;
}

export function toGrey(picture: Picture): Plane {
  const { channels, samples } = picture;
  const plane = createPlane(picture);
  const { pixels } = plane;
  const shift = countExcessBits(samples);
  if (channels === 1) {
    pixels.set(shift === 0 ? samples : samples.map((sample) => sample >> shift));
    return plane;
  }
  // The Rec. 601 weights, in 256ths. They sum to 256, so a grey pixel keeps its value.
  for (let i = 0, sampleIndex = 0; i < pixels.length; i++, sampleIndex += channels) {
    pixels[i] =
      (77 * samples[sampleIndex]! + 150 * samples[sampleIndex + 1]! + 29 * samples[sampleIndex + 2]! + 128) >>
      (8 + shift);
  }
  return plane;
}
