import type { Size } from '../../imaging/plane.ts';
import type { DisposableEngine, DisposableProgram } from '../../tensor/engine.ts';
import { KEY_LIMIT } from '../../tensor/noise.ts';
import { isSameShape, type Shape } from '../../tensor/program.ts';
import { RunError } from '../../util/errors.ts';
import type { Random } from '../../util/random.ts';
import type { WeightSpec } from '../scope.ts';
import { getWeightValues, type Weights } from '../weights.ts';
import { collectTrainingStateSpecs, traceTrainingStep, type Objective, type OptimizerSettings } from './step.ts';

/** `count` contiguous images of one size, and their labels in the shape that the objective defines. */
export interface ImageBatch extends Size {
  count: number;
  images: Uint8Array;
  labels: Uint8Array;
}

export const getBatchShape = ({ count, height, width }: ImageBatch): Shape => [count, height, width, 1];

/** A module's training state and training step on a device. */
export class Trainer implements AsyncDisposable {
  readonly #program: DisposableProgram;
  readonly #specs: WeightSpec[];
  readonly #batchShape: Shape;

  private constructor(program: DisposableProgram, specs: WeightSpec[], batchShape: Shape) {
    this.#program = program;
    this.#specs = specs;
    this.#batchShape = batchShape;
  }

  /** Every batch must have the shape `batchShape`. */
  static async load<Output>(
    engine: DisposableEngine,
    objective: Objective<Output>,
    settings: OptimizerSettings,
    state: Weights,
    batchShape: Shape,
  ): Promise<Trainer> {
    const specs = collectTrainingStateSpecs(objective.module, settings.optimizer);
    const program = traceTrainingStep(objective, settings, batchShape);
    return new Trainer(await engine.load(program, getWeightValues(specs, state)), specs, batchShape);
  }

  /** Returns the loss. `step` counts from 1. The next step may be queued before this one has finished. */
  async step(batch: ImageBatch, step: number, learningRate: number, random: Random): Promise<number> {
    const shape = getBatchShape(batch);
    if (!isSameShape(shape, this.#batchShape)) {
      throw new RunError(
        `The batch of step ${step} has shape [${shape}], but earlier batches have [${this.#batchShape}]. Use patches of one size.`,
      );
    }
    const stepKey = random.at('step', step).below(KEY_LIMIT);
    const scalars = [learningRate, step, stepKey].map((value) => Float32Array.of(value));
    const [loss] = await this.#program.run([batch.images, batch.labels, ...scalars]);
    return loss![0]!;
  }

  async readState(): Promise<Weights> {
    const state = await this.#program.readState();
    return new Map(this.#specs.map(({ name, shape }, index) => [name, { shape, values: state[index]! }]));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    // Unloading fails only if the device has failed. A step reports that error, and this must not suppress it.
    await this.#program.unload().catch(() => {});
  }
}
