// The package's main entry. Networks and losses have a separate entry, so that a stage never loads TensorFlow.js.
export { z } from 'zod';
export * as labels from '../choroid/labels.ts';
export { withStep } from '../choroid/preprocessing.ts';
export { unprocessedScan, type Boundaries, type Prediction, type Scan, type Segmentation } from '../choroid/scan.ts';
export { InputError, RunError, UsageError } from '../util/errors.ts';
export { InvalidGraphError, type Problem } from '../graphs/problems.ts';
export type { RunSummary } from '../graphs/run.ts';
export {
  anything,
  defineExpand,
  defineJoin,
  defineMap,
  definePort,
  defineSink,
  defineSource,
  defineStream,
} from '../graphs/stage.ts';
export type { FailedItem, Item, Port, RunEvent, SetupContext, Stage, StreamContext } from '../graphs/stage.ts';
export { createPlane, type Plane } from '../imaging/plane.ts';
export type { Random } from '../util/random.ts';
export * as ports from '../stages/ports.ts';
export type { ItemContext } from '../workers/task.ts';
export { Pipeline, type PipelineEvent, type Result, type RunOptions } from './pipeline.ts';
export type { Stream } from './stage-types.ts';
