import { TARGETS } from '../../choroid/labels.ts';
import type { Scan } from '../../choroid/scan.ts';
import type { Dataset } from '../../datasets/scan-reference.ts';
import type { Item, StreamContext } from '../../graphs/stage.ts';
import { createCheckpoint, findBestValidation, type Checkpoint } from '../../nn/training/checkpoint.ts';
import { collectTrainingStateSpecs } from '../../nn/training/step.ts';
import { runTrainingLoop } from '../../nn/training/training-loop.ts';
import { initializeWeights } from '../../nn/weights.ts';
import { RunError } from '../../util/errors.ts';
import { version } from '../../util/installation.ts';
import type { Random } from '../../util/random.ts';
import { buildNetwork, findRequiredSteps, type NetworkConfig } from '../architectures/index.ts';
import type { ResolvedNetwork } from '../network.ts';
import type { Batch } from './batch.ts';
import { summarizeDataset, type DatasetSummary } from './dataset-summary.ts';
import { loadTrainer } from './load-trainer.ts';
import type { TrainingSetup } from './prepare-training.ts';
import { createProgressCallbacks } from './progress-events.ts';
import { writeTrainingFiles } from './training-files.ts';
import { validateNetwork, type ValidationSample } from './validate-network.ts';

export interface TrainingInputs {
  dataset: AsyncIterable<Item<Dataset>>;
  batches: AsyncIterable<Item<Batch>>;
  /** The validation scans, repeated indefinitely. */
  validation: AsyncIterable<Item<Scan>>;
}

/** The state of a training run at a checkpoint, for its report. */
export interface TrainingProgress {
  summary: string;
  scoreName: string;
  checkpoint: Pick<Checkpoint, 'losses' | 'validations'>;
  /** From the latest validation. */
  samples: ValidationSample[];
  isFinal: boolean;
}

/** Builds the network for the targets that the training scans or the base model have. */
function buildNetworkForDataset({ networkConfig, baseModel }: TrainingSetup, dataset: DatasetSummary): ResolvedNetwork {
  const labelled = TARGETS.filter(
    (target) => dataset.labelledTargets.has(target) || baseModel?.targets.includes(target),
  );
  const network = buildNetwork(networkConfig, labelled);
  const required = network.targets.includes('vessels') ? network.targets : ['choroid' as const, ...network.targets];
  const missing = required.find((target) => !labelled.includes(target));
  if (missing)
    throw new RunError(`${networkConfig.name} needs labels of the ${missing}, and the training scans have none.`);
  return network;
}

function assertRequiredSteps(config: NetworkConfig, { preprocessing }: Batch): void {
  const required = findRequiredSteps(config, preprocessing);
  if (!required) return;
  throw new RunError(
    `${config.name} needs the preprocessing ${JSON.stringify(required)}, but the patches have ${JSON.stringify(preprocessing)}. Use this release's train.graph.json, or give each preprocess stage of your graph the option "network": "$network".`,
  );
}

function getInitialCheckpoint(
  { resumedCheckpoint, initialWeights, settings }: TrainingSetup,
  network: ResolvedNetwork,
  dataDigest: string,
  random: Random,
): Checkpoint {
  if (!resumedCheckpoint) {
    const state = initializeWeights(collectTrainingStateSpecs(network, settings.optimizer), random);
    return createCheckpoint(dataDigest, new Map([...state, ...initialWeights]));
  }
  if (resumedCheckpoint.data === dataDigest) return resumedCheckpoint;
  throw new RunError(
    'The scans or masks have changed since the checkpoint was written. Restore them, or start again with --overwrite.',
  );
}

const describeTraining = (name: string, { targets }: ResolvedNetwork, dataset: DatasetSummary): string[] => [
  `Training ${name} for ${targets.join(', ')} on ${dataset.training.scans} scans of ${dataset.training.subjects} subjects.`,
  dataset.isHeldOut
    ? `Validating on ${dataset.validation.scans} scans of ${dataset.validation.subjects} other subjects.`
    : 'Too few subjects are reviewed to hold any out, so the validation score is that of the training scans and does not predict accuracy on others.',
];

/** Yields the next `count` scans of `iterator`, or fewer if the run is stopping. It leaves `iterator` open. */
async function* takeValidationScans(iterator: AsyncIterator<Item<Scan>>, count: number, stopSignal: AbortSignal) {
  for (let index = 0; index < count; index++) {
    const next = await iterator.next();
    if (!next.done) yield next.value.value;
    else if (!stopSignal.aborted) {
      throw new RunError(
        `The "validation" input ended after ${index} of ${count} scans of a pass. Set "repeat" on the stage that lists them.`,
      );
    }
  }
}

/** Trains a network on `inputs`. At each checkpoint it writes the training files and calls `writeReport`. */
export async function trainModel(
  inputs: TrainingInputs,
  setup: TrainingSetup,
  { random, seed, stopping: stopSignal, claimOutput, report }: StreamContext,
  writeReport: (directory: string, progress: TrainingProgress) => Promise<void>,
): Promise<void> {
  const { networkConfig, settings, baseModel, resumedCheckpoint, device } = setup;
  const datasets = await Array.fromAsync(inputs.dataset);
  if (stopSignal.aborted) return;
  const dataset = summarizeDataset(datasets.at(-1)?.value.entries ?? []);
  if (dataset.validation.scans === 0)
    throw new RunError('The data set has no validation scans. Add a split stage before this one.');

  const network = buildNetworkForDataset(setup, dataset);
  const checkpoint = getInitialCheckpoint(setup, network, dataset.digest, random);
  const { scoreName } = network.task;
  const provenance = {
    version,
    engine: device.name,
    seed,
    ...settings,
    training: dataset.training,
    validation: { ...dataset.validation, ...(!dataset.isHeldOut && { heldOut: false }) },
    data: dataset.digest,
    base: baseModel?.identity,
  };

  const reportMessage = (text: string) => report({ kind: 'message', text });
  const summaryLines = describeTraining(networkConfig.name, network, dataset);
  summaryLines.forEach(reportMessage);
  if (resumedCheckpoint) reportMessage(`Resuming after step ${checkpoint.losses.length}.`);

  const validationIterator = inputs.validation[Symbol.asyncIterator]();
  let samples: ValidationSample[] = [];
  await runTrainingLoop<Batch>({
    module: network,
    settings,
    random,
    checkpoint,
    batches: inputs.batches[Symbol.asyncIterator](),
    exampleCount: dataset.training.scans,
    stopSignal,
    loadTrainer(state, firstBatch) {
      assertRequiredSteps(networkConfig, firstBatch);
      return loadTrainer(device, network, settings, state, firstBatch);
    },
    async validate(weights, { preprocessing }) {
      const scans = takeValidationScans(validationIterator, dataset.validation.scans, stopSignal);
      const result = await validateNetwork(device, network, weights, scans, preprocessing);
      if (!stopSignal.aborted) samples = result.samples;
      return result.score;
    },
    async save({ weights, lastBatch: { preprocessing }, isFinal }) {
      const directory = await claimOutput();
      const model = { network: networkConfig, targets: [...network.targets], preprocessing, provenance, weights };
      await writeTrainingFiles(directory, checkpoint, model, settings);
      await writeReport(directory, { summary: summaryLines.join(' '), scoreName, checkpoint, samples, isFinal });
    },
    ...createProgressCallbacks(report, settings, scoreName),
  });

  const best = findBestValidation(checkpoint);
  if (stopSignal.aborted)
    reportMessage(`Stopped after step ${checkpoint.losses.length}. Run the same command with --resume to continue.`);
  else if (best)
    reportMessage(
      `The model is that of step ${best.step}, with a validation ${scoreName} of ${best.score.toFixed(4)}.`,
    );
}
