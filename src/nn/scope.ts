import type { Tensor } from '@tensorflow/tfjs-core';
import { Random } from '../util/random.ts';
import { sampleUniform } from '../tensor/operations.ts';
import type { Shape } from '../tensor/program.ts';

export interface WeightSpec {
  /** Its path of scopes, joined by slashes. It is the tensor's key in model files. */
  name: string;
  shape: Shape;
  /** A constant, or uniform values scaled to the fan-in: `he` before a ReLU, `lecun` elsewhere. */
  initial: number | 'he' | 'lecun';
  /** False for a statistic that training tracks and does not optimise. */
  trainable: boolean;
}

/** Provides the weights for one forward pass. */
export interface WeightSource {
  /** Set while training: an integer that changes with each step, and seeds all dropout masks. */
  stepKey?: Tensor;
  /** Training uses the stored statistics, as inference does, and does not update them. */
  keepStatistics?: boolean;
  get(spec: WeightSpec): Tensor;
  update(name: string, value: Tensor): void;
}

/** Names the weights of one part of a network. */
export class Scope {
  readonly #source: WeightSource;
  readonly #prefix: string;

  constructor(source: WeightSource, prefix = '') {
    this.#source = source;
    this.#prefix = prefix;
  }

  get training(): boolean {
    return this.#source.stepKey !== undefined;
  }

  get tracksStatistics(): boolean {
    return this.training && !this.#source.keepStatistics;
  }

  at(name: string): Scope {
    return new Scope(this.#source, `${this.#prefix}${name}/`);
  }

  weight(name: string, shape: Shape, initial: WeightSpec['initial']): Tensor {
    return this.#source.get({ name: this.#prefix + name, shape, initial, trainable: true });
  }

  statistic(name: string, shape: Shape, initial: number): Tensor {
    return this.#source.get({ name: this.#prefix + name, shape, initial, trainable: false });
  }

  /** Values in [0, 1) that depend on this scope's path and the step. Only while training. */
  noise(shape: number[]): Tensor {
    return sampleUniform(shape, this.#source.stepKey!, new Random(this.#prefix).below(2 ** 31));
  }

  /** Sets a statistic's value for the next step. */
  update(name: string, value: Tensor): void {
    this.#source.update(this.#prefix + name, value);
  }
}
