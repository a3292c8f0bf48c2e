import { hash } from 'node:crypto';

/** A pseudorandom number generator (xoshiro128**) whose sequence depends only on its seed path. */
export class Random {
  readonly #seedPath: readonly (string | number)[];
  #state: Int32Array | undefined;

  constructor(...seedPath: (string | number)[]) {
    this.#seedPath = seedPath;
  }

  /** Returns an independent generator whose seed path extends this one's. */
  at(...seedPath: (string | number)[]): Random {
    return new Random(...this.#seedPath, ...seedPath);
  }

  /** Uniform in [0, 1). */
  next(): number {
    const state = (this.#state ??= this.#createState());
    const scrambled = Math.imul(state[1]!, 5);
    const result = Math.imul((scrambled << 7) | (scrambled >>> 25), 9);
    const shifted = state[1]! << 9;
    state[2]! ^= state[0]!;
    state[3]! ^= state[1]!;
    state[1]! ^= state[2]!;
    state[0]! ^= state[3]!;
    state[2]! ^= shifted;
    state[3] = (state[3]! << 11) | (state[3]! >>> 21);
    return (result >>> 0) / 2 ** 32;
  }

  uniform(low: number, high: number): number {
    return low + (high - low) * this.next();
  }

  /** Uniform in [-limit, limit). */
  within(limit: number): number {
    return this.uniform(-limit, limit);
  }

  logUniform(low: number, high: number): number {
    return low * (high / low) ** this.next();
  }

  /** An integer in [0, count). */
  below(count: number): number {
    return Math.floor(this.next() * count);
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  /**
   * Approximately normal (Irwin-Hall, n = 3) with mean 0 and SD 1, bounded by ±3. Cheap enough to call for each pixel.
   */
  bell(): number {
    const bits = this.next() * 2 ** 30;
    return ((bits & 1023) + ((bits >> 10) & 1023) + (bits >> 20) - 1534.5) / 512;
  }

  shuffled<T>(items: readonly T[]): T[] {
    const result = [...items];
    for (let i = result.length - 1; i > 0; i--) {
      const j = this.below(i + 1);
      [result[i], result[j]] = [result[j]!, result[i]!];
    }
    return result;
  }

  #createState(): Int32Array {
    const digest = hash('sha256', JSON.stringify(this.#seedPath), 'buffer');
    return Int32Array.of(digest.readInt32LE(0), digest.readInt32LE(4), digest.readInt32LE(8), digest.readInt32LE(12));
  }
}
