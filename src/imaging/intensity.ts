import type { Random } from '../util/random.ts';
import { createPlane, type Plane } from './plane.ts';

/** On a scale from 0 to 1, a value becomes `value ** gamma * gain + offset`, plus noise of the given SD. */
export interface IntensityChange {
  gamma: number;
  gain: number;
  offset: number;
  noise: number;
}

export function changeIntensity(image: Plane, { gamma, gain, offset, noise }: IntensityChange, random: Random): Plane {
  const lookupTable = Int32Array.from({ length: 256 }, (_, value) =>
    Math.round(((value / 255) ** gamma * gain + offset) * 255),
  );
  const noiseTable = Int32Array.from({ length: 1024 }, () => Math.round(random.bell() * noise * 255));
  const result = createPlane(image);
  const [source, target] = [image.pixels, result.pixels];
  // An inline linear congruential generator indexes `noiseTable`: a call to `random` per pixel would dominate the time.
  let state = random.below(2 ** 32) | 0;
  for (let i = 0; i < source.length; i++) {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    const value = lookupTable[source[i]!]! + noiseTable[state >>> 22]!;
    target[i] = value < 0 ? 0 : value > 255 ? 255 : value;
  }
  return result;
}
