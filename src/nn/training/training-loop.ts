import { RunError } from '../../util/errors.ts';
import type { Random } from '../../util/random.ts';
import type { Module } from '../module.ts';
import { computeLearningRate, type Schedule } from '../schedules.ts';
import { collectWeightSpecs, findNonFiniteTensor, type Weights } from '../weights.ts';
import { findBestValidation, type Checkpoint } from './checkpoint.ts';
import { ThroughputMeter } from './throughput-meter.ts';
import type { ImageBatch, Trainer } from './trainer.ts';

export interface LoopSettings extends Schedule {
  epochs?: number;
  /** Epochs between validations. */
  validateEvery: number;
  /** The maximum time between checkpoints. */
  checkpointSeconds: number;
}

export interface BatchItem<Batch> {
  value: Batch;
  /** Identifies the batch's first sample in error messages. */
  key: string;
  epoch: number;
  /** The position of the batch's last sample in the sample stream. */
  position?: number;
  /** `of` is the number of samples that each example gives in an epoch. */
  repeat?: { of: number };
}

export interface TrainingJob<Batch extends ImageBatch = ImageBatch> {
  module: Module;
  settings: LoopSettings;
  random: Random;
  /** The state to start from. The loop updates it in place. */
  checkpoint: Checkpoint;
  batches: AsyncIterator<BatchItem<Batch>>;
  /** The number of examples in the training set. */
  exampleCount: number;
  /** On abort, the loop finishes the queued steps, saves and returns. */
  stopSignal: AbortSignal;
  /** Called once. The loop disposes of the result. */
  loadTrainer(state: Weights, firstBatch: Batch): Promise<Trainer>;
  /** Returns the score of `weights`, where higher is better. It is ignored if `stopSignal` aborts first. */
  validate(weights: Weights, lastBatch: Batch): Promise<number>;
  /** Stores `checkpoint`. `weights` is its state without the optimizer's slots. */
  save(snapshot: { checkpoint: Checkpoint; weights: Weights; lastBatch: Batch; isFinal: boolean }): Promise<void>;
  onStep(losses: readonly number[], completedEpochs: number, meter: ThroughputMeter): void;
  onValidation(validation: { epoch: number; step: number; score: number; isBest: boolean }): void;
}

/** One step is queued on the device while another runs, so that the device never waits for this thread. */
const MAX_PENDING_STEPS = 2;

/** Runs steps, validations and checkpoints until the steps, epochs or batches end, or `job.stopSignal` aborts. */
export async function runTrainingLoop<Batch extends ImageBatch>(job: TrainingJob<Batch>): Promise<void> {
  const startTime = performance.now();
  if (job.stopSignal.aborted) return;
  const first = await job.batches.next();
  if (first.done) {
    if (job.stopSignal.aborted) return;
    throw new RunError('The "batches" input ended before its first batch, so there is nothing to train on.');
  }
  await using trainer = await job.loadTrainer(job.checkpoint.state, first.value.value);
  await new TrainingLoop(job, trainer, first.value, startTime).run();
}

class TrainingLoop<Batch extends ImageBatch> {
  readonly #job: TrainingJob<Batch>;
  readonly #trainer: Trainer;
  readonly #meter = new ThroughputMeter();
  readonly #pendingSteps: { loss: Promise<number>; key: string; completedEpochs: number }[] = [];
  #item: BatchItem<Batch>;
  #lastSaveTime: number;

  constructor(job: TrainingJob<Batch>, trainer: Trainer, firstItem: BatchItem<Batch>, startTime: number) {
    this.#job = job;
    this.#trainer = trainer;
    this.#item = firstItem;
    this.#lastSaveTime = startTime;
  }

  async run(): Promise<void> {
    const { batches, stopSignal } = this.#job;
    while ((await this.#trainOnBatch()) && !stopSignal.aborted) {
      const next = await this.#meter.measureFetch(batches.next());
      if (next.done) break;
      this.#item = next.value;
    }
    await this.#validate();
    await this.#save({ isFinal: true });
  }

  /** Validates and saves if either is due, then queues a step on the current batch. Returns false to end the loop. */
  async #trainOnBatch(): Promise<boolean> {
    const { settings, checkpoint, random, exampleCount } = this.#job;
    const { steps = Infinity, epochs = Infinity, validateEvery, checkpointSeconds } = settings;
    const { value: batch, key, epoch, position = -1, repeat } = this.#item;
    const step = checkpoint.losses.length + this.#pendingSteps.length + 1;
    if (step > steps || epoch >= epochs) return false;

    const isValidationDue = Math.floor(epoch / validateEvery) > Math.floor(checkpoint.epoch / validateEvery);
    if (isValidationDue) {
      if (!(await this.#validate())) return false;
      checkpoint.epoch = epoch;
      await this.#save();
    } else if (performance.now() - this.#lastSaveTime > 1000 * checkpointSeconds) {
      await this.#save();
    }

    const learningRate = computeLearningRate(settings, step);
    const loss = this.#meter.measureStep(batch.count, this.#trainer.step(batch, step, learningRate, random));
    // `#drainSteps` awaits the promise later and throws its error.
    loss.catch(() => {});
    this.#pendingSteps.push({ loss, key, completedEpochs: (position + 1) / (exampleCount * (repeat?.of ?? 1)) });
    checkpoint.position = position + 1;
    checkpoint.epoch = epoch;
    if (step === steps) return false;
    await this.#drainSteps(MAX_PENDING_STEPS - 1);
    return true;
  }

  async #drainSteps(maxPendingCount = 0): Promise<void> {
    const { losses } = this.#job.checkpoint;
    while (this.#pendingSteps.length > maxPendingCount) {
      const { loss, key, completedEpochs } = this.#pendingSteps.shift()!;
      const value = await loss;
      if (!Number.isFinite(value)) throw this.#createDivergenceError(`The loss was ${value}`, losses.length + 1, key);
      losses.push(value);
      this.#job.onStep(losses, completedEpochs, this.#meter);
    }
  }

  #createDivergenceError(description: string, step: number, batchKey?: string): RunError {
    const learningRate = computeLearningRate(this.#job.settings, step).toPrecision(2);
    const details = `learning rate ${learningRate}${batchKey ? `, batch starting with ${batchKey}` : ''}`;
    return new RunError(
      `${description} at step ${step} (${details}): the weights have diverged. Lower the learning rate. No checkpoint holds these weights.`,
    );
  }

  /** Copies the device's state into the checkpoint, and returns the module's weights. */
  async #readWeights(): Promise<Weights> {
    const { checkpoint, module } = this.#job;
    await this.#drainSteps();
    const state = await this.#trainer.readState();
    const invalidName = findNonFiniteTensor(state);
    if (invalidName !== undefined)
      throw this.#createDivergenceError(`Tensor ${invalidName} contains NaN or Infinity`, checkpoint.losses.length);
    checkpoint.state = state;
    return new Map(collectWeightSpecs(module).map(({ name }) => [name, state.get(name)!]));
  }

  /** Returns false if `stopSignal` aborted first. A resumed run then validates at the same step. */
  async #validate(): Promise<boolean> {
    const { checkpoint, stopSignal } = this.#job;
    const weights = await this.#readWeights();
    const step = checkpoint.losses.length;
    if (stopSignal.aborted) return false;
    if (checkpoint.validations.at(-1)?.step === step) return true;

    const validation = { step, score: await this.#job.validate(weights, this.#item.value) };
    if (stopSignal.aborted) return false;
    checkpoint.validations.push(validation);
    const isBest = findBestValidation(checkpoint) === validation;
    if (isBest) checkpoint.best = weights;
    this.#job.onValidation({ ...validation, epoch: checkpoint.epoch, isBest });
    return true;
  }

  async #save({ isFinal } = { isFinal: false }): Promise<void> {
    const weights = await this.#readWeights();
    await this.#job.save({ checkpoint: this.#job.checkpoint, weights, lastBatch: this.#item.value, isFinal });
    this.#lastSaveTime = performance.now();
  }
}
