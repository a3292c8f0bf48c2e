import { Random } from '../util/random.ts';

/**
 * `plain` is a healthy macula with good image quality. `varied` covers all eyes and devices, and some non-eye images.
 */
export const VARIETIES = ['plain', 'varied'] as const;
export type Variety = (typeof VARIETIES)[number];

type Range = readonly [number, number];

/** Random stream for one part of a scene. A plain scan samples only the central 40% of each range. */
export class SceneRandom extends Random {
  readonly isVaried: boolean;

  constructor(random: Random, part: string, variety: Variety) {
    super(random.at(part).next());
    this.isVaried = variety === 'varied';
  }

  /** True with `probability` in a varied scan; always false in a plain scan. */
  chanceIfVaried(probability: number): boolean {
    return this.isVaried && this.chance(probability);
  }

  sampleUniform(low: number, high: number): number {
    return low + (high - low) * this.#sampleQuantile();
  }

  /** Uniform on a logarithmic axis. */
  sampleLogUniform(low: number, high: number): number {
    return low * (high / low) ** this.#sampleQuantile();
  }

  sampleRange([low, high]: Range): number {
    return this.sampleUniform(low, high);
  }

  sampleSign(): number {
    return this.chance(0.5) ? 1 : -1;
  }

  #sampleQuantile(): number {
    return this.isVaried ? this.next() : this.uniform(0.3, 0.7);
  }
}
