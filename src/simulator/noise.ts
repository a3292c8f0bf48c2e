import { clamp } from '../imaging/plane.ts';
import type { Random } from '../util/random.ts';

const GRID_SIZE = 64;
const INDEX_MASK = GRID_SIZE - 1;

/** Rises smoothly from 0 at 0 to 1 at 1. */
export function smoothstep(t: number): number {
  const clamped = clamp(t, 0, 1);
  return clamped * clamped * (3 - 2 * clamped);
}

/** 1 at t = 0, and 1/e at t = ±1. */
export const gaussian = (t: number): number => Math.exp(-t * t);

/** Smooth random values with an SD near 1 and features about one unit wide. It repeats every 64 units. */
export class SmoothNoise {
  readonly #knots = new Float32Array(GRID_SIZE * GRID_SIZE);
  #column = new Float32Array(0);

  constructor(random: Random) {
    for (let index = 0; index < this.#knots.length; index++) this.#knots[index] = 1.25 * random.bell();
  }

  /** One of 64 independent curves, with a continuous slope. */
  sampleCurve(curveIndex: number, x: number): number {
    const left = Math.floor(x);
    const t = x - left;
    const start = (curveIndex & INDEX_MASK) * GRID_SIZE;
    const a = this.#knots[start + ((left - 1) & INDEX_MASK)]!;
    const b = this.#knots[start + (left & INDEX_MASK)]!;
    const c = this.#knots[start + ((left + 1) & INDEX_MASK)]!;
    const d = this.#knots[start + ((left + 2) & INDEX_MASK)]!;
    return 0.85 * (b + 0.5 * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a))));
  }

  /**
   * Returns `count` values at the lateral position `x`, from `y` downwards at intervals of `step`. The array may be
   * longer than `count`, and the next call overwrites it.
   */
  sampleColumn(x: number, y: number, step: number, count: number): Float32Array {
    if (this.#column.length < count) this.#column = new Float32Array(2 * count);
    const values = this.#column;
    const knots = this.#knots;
    const left = Math.floor(x);
    const weight = smoothstep(x - left);
    const leftStart = (left & INDEX_MASK) * GRID_SIZE;
    const rightStart = ((left + 1) & INDEX_MASK) * GRID_SIZE;
    // A vertical offset that varies with `x` hides the rows of the knot grid.
    const start = y + 0.5 * this.sampleCurve(INDEX_MASK, 0.6 * x);
    let knotRow = Math.floor(start) - 1;
    let t = start - knotRow + 1;
    let upper = 0;
    let lower = 0;
    for (let index = 0; index < count; index++, t += step) {
      for (; t >= 1; t--) {
        const row = ++knotRow & INDEX_MASK;
        upper = lower;
        lower = knots[leftStart + row]! * (1 - weight) + knots[rightStart + row]! * weight;
      }
      values[index] = upper + (lower - upper) * t * t * (3 - 2 * t);
    }
    return values;
  }
}
