import { z } from 'zod';
import { defineSink } from '../../graphs/stage.ts';
import { networkSchema } from '../../models/architectures/index.ts';
import { listLossNames } from '../../models/losses.ts';
import { DICE_OVER, DICE_PER } from '../../models/tasks/task.ts';
import { DEFAULT_LEARNING_RATES, prepareTraining } from '../../models/training/prepare-training.ts';
import { trainModel } from '../../models/training/train-model.ts';
import { TRAINING_FILES } from '../../models/training/training-files.ts';
import { OPTIMIZER_NAMES } from '../../nn/optimizers.ts';
import { SCHEDULE_NAMES } from '../../nn/schedules.ts';
import { TRAINING_REPORT_FILES, writeTrainingReport } from '../../report/training-report.ts';
import { batches, dataset, scans } from '../ports.ts';

const options = z
  .strictObject({
    network: networkSchema
      .optional()
      .describe('A name, or an object with a name and options. The default is compact-unet.'),
    model: z
      .string()
      .optional()
      .describe(
        "A model's directory: start from its network and weights. A compact-unet can also start both parts of a strip-cascade.",
      ),
    steps: z.int().min(1).optional().describe('The maximum number of batches to train on.'),
    epochs: z.int().min(1).optional().describe('The maximum number of epochs.'),
    loss: z
      .string()
      .refine((name) => listLossNames().includes(name), {
        error: () => `Expected one of: ${listLossNames().join(', ')}`,
      })
      .optional()
      .describe("The name of a plugin's loss. The default is cross-entropy plus Dice loss."),
    diceOver: z
      .enum(DICE_OVER)
      .default('choroid')
      .describe('What the Dice loss of a network with four regions covers.'),
    dicePer: z
      .enum(DICE_PER)
      .default('batch')
      .describe('The unit of one Dice loss. With patch, a thin choroid has the same weight as a thick one.'),
    diceWeight: z
      .number()
      .min(0)
      .default(1)
      .describe('The weight of the Dice loss relative to cross-entropy. Lower gives better calibrated probabilities.'),
    optimizer: z.enum(OPTIMIZER_NAMES).default('adam').describe('The update rule.'),
    learningRate: z
      .number()
      .positive()
      .optional()
      .describe(
        `The peak rate of the schedule. The default is ${DEFAULT_LEARNING_RATES.fromScratch}, or ${DEFAULT_LEARNING_RATES.fineTuning} from a model.`,
      ),
    schedule: z.enum(SCHEDULE_NAMES).default('cosine').describe('How the learning rate decays.'),
    warmup: z.number().min(0).max(1).default(0.03).describe('The fraction of the steps over which the rate rises.'),
    weightDecay: z.number().min(0).default(0).describe('Decoupled weight decay on the filters.'),
    keepStatistics: z
      .boolean()
      .optional()
      .describe("Batch norm uses the stored statistics, not each batch's. The default is true from a model."),
    validateEvery: z.int().min(1).default(1).describe('Epochs from one validation to the next.'),
    checkpointSeconds: z.number().min(0).default(60).describe('The maximum time between checkpoints.'),
  })
  .refine(({ steps, epochs, schedule }) => steps !== undefined || (epochs !== undefined && schedule === 'constant'), {
    path: ['steps'],
    message: 'Give steps, or else epochs and the constant schedule',
  });

export default defineSink({
  summary: 'Trains a network, validates it after each epoch, and writes the best and the last model, and report.html.',
  options,
  example: { network: 'unet', steps: 2000 },
  inputs: { dataset, batches, validation: scans },
  writes: [...TRAINING_FILES, ...TRAINING_REPORT_FILES],
  prepare: (trainingOptions, context) => prepareTraining(trainingOptions, context),
  run: (inputs, setup, context) => trainModel(inputs, setup, context, writeTrainingReport),
});
