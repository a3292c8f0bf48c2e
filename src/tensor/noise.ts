/**
 * The `uniform` op is this hash, in uint32 arithmetic, so that every engine generates the same values. Start with x =
 * index + key * KEY_FACTOR + computeStreamOffset(stream); in each round, x = (x ^ (x >> shift)) * factor; keep the top
 * 24 bits.
 */
export const KEY_FACTOR = 0x9e3779b1;
export const HASH_ROUNDS = [
  { shift: 16, factor: 0x85ebca6b },
  { shift: 13, factor: 0xc2b2ae35 },
] as const;
export const DROPPED_BITS = 8;

/** Exclusive upper bound of keys, which are integers that float32 represents exactly. */
export const KEY_LIMIT = 2 ** (32 - DROPPED_BITS);

export const computeStreamOffset = (stream: number): number => Math.imul(stream + 1, 0x27d4eb2f) >>> 0;

export function generateUniformValues(count: number, key: number, stream: number): Float32Array {
  const seed = Math.imul(key, KEY_FACTOR) + computeStreamOffset(stream);
  return new Float32Array(count).map((_, index) => {
    let x = (seed + index) >>> 0;
    for (const { shift, factor } of HASH_ROUNDS) x = Math.imul(x ^ (x >>> shift), factor);
    return (x >>> DROPPED_BITS) / KEY_LIMIT;
  });
}
