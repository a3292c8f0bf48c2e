import { NO_MARGINS, type Margins } from '../../choroid/margins.ts';
import { getScanGrid, type Prediction, type Scan } from '../../choroid/scan.ts';
import type { Plane } from '../../imaging/plane.ts';
import type { Weights } from '../../nn/weights.ts';
import type { Engine } from '../../tensor/engine.ts';
import { createMutex } from '../../util/mutex.ts';
import type { ResolvedNetwork } from '../network.ts';
import type { Task } from '../tasks/task.ts';
import { InferencePrograms } from './programs.ts';

/** Runs a network with fixed weights on scans of any size. */
export class Predictor implements AsyncDisposable {
  readonly #task: Task;
  readonly #programs: InferencePrograms;
  readonly #runExclusive = createMutex();
  #lastFinishTime = 0;

  constructor(engine: Engine, network: ResolvedNetwork, weights: Weights) {
    this.#task = network.task;
    this.#programs = new InferencePrograms(engine, network, weights);
  }

  /** The network's task may skip the columns in `margins`. */
  async predict(scan: Scan, margins: Margins = NO_MARGINS): Promise<Prediction> {
    const startTime = performance.now();
    const runTask = () => this.#task.predict(this.#programs, scan, margins);
    const result = await (this.#task.allowsConcurrentScans ? runTask() : this.#runExclusive(runTask));
    // Scans share the device, so the time spent queued behind an earlier scan is excluded.
    const seconds = (performance.now() - Math.max(startTime, this.#lastFinishTime)) / 1000;
    this.#lastFinishTime = performance.now();
    return { ...result, ...getScanGrid(scan), image: scan.image, seconds };
  }

  validate(scan: Scan, labels: Plane): ReturnType<Task['validate']> {
    return this.#task.validate(this.#programs, scan, labels);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#programs[Symbol.asyncDispose]();
  }
}
