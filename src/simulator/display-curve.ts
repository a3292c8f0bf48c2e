import { clamp } from '../imaging/plane.ts';
import type { Frame } from './frame.ts';
import type { SceneRandom } from './scene.ts';

/** The exponent and the first mantissa bits of a float32 are a logarithm, which indexes the display curve. */
export const DROPPED_BITS = 18;

/**
 * Lookup table from the high bits of a float32 power to grey. The curve is a logarithm or a root (Heidelberg's
 * fourth); negative power is black.
 */
export function createDisplayCurve(
  { isSweptSource, hasHeidelbergDisplay }: Frame,
  floorDb: number,
  random: SceneRandom,
): Uint8Array {
  const isLogarithmic = !hasHeidelbergDisplay && random.chance(isSweptSource ? 0.85 : 0.45);
  const root = isLogarithmic
    ? 0.01
    : hasHeidelbergDisplay
      ? random.uniform(0.22, 0.29)
      : random.sampleUniform(0.12, 0.36);
  const applyCurve = (db: number) => 10 ** ((root * db) / 10);
  const white = applyCurve(
    random.chanceIfVaried(isSweptSource ? 0.07 : 0.2)
      ? random.sampleUniform(-10, -2)
      : random.sampleUniform(-1, isLogarithmic ? 11 : 7),
  );
  const floorValue = applyCurve(floorDb);
  const sampledFloorGrey = random.chance(0.25) ? random.sampleUniform(-0.12, 0.03) : random.sampleUniform(0.02, 0.22);
  // Heidelberg's curve has no offset: only zero power is black.
  const floorGrey = hasHeidelbergDisplay ? floorValue / white : sampledFloorGrey;
  const bits = new Uint32Array(1);
  const power = new Float32Array(bits.buffer);
  const curve = new Uint8Array(1 << (32 - DROPPED_BITS));
  for (let index = 80 << 5; index < 140 << 5; index++) {
    bits[0] = (index << DROPPED_BITS) + (1 << (DROPPED_BITS - 1));
    const fraction = (power[0]! ** root - floorValue) / (white - floorValue);
    curve[index] = clamp(floorGrey + (1 - floorGrey) * fraction, 0, 1) * 255 + 0.5;
  }
  return curve;
}
