import { mkdir } from 'node:fs/promises';
import path from 'node:path';
import { drawComparison } from '../choroid/comparison.ts';
import { DEFAULT_COSTS } from '../choroid/find-boundaries.ts';
import { segmentLayers } from '../choroid/segment-layers.ts';
import { encodeJpeg } from '../formats/picture.ts';
import type { TrainingProgress } from '../models/training/train-model.ts';
import type { ValidationSample } from '../models/training/validate-network.ts';
import { mean } from '../statistics/descriptive.ts';
import { writeFileAtomic } from '../util/atomic-write.ts';
import { REPORT_FILE, writeReport } from './html.ts';

const SAMPLES_DIRECTORY = 'samples';
export const TRAINING_REPORT_FILES = [REPORT_FILE, SAMPLES_DIRECTORY];

const MAX_CURVE_POINTS = 400;

/** Draws on the preprocessed scan, so the prediction's transforms are not undone. */
function drawSample({ scan: { image, labels }, prediction }: ValidationSample) {
  const { boundaries } = segmentLayers({ ...prediction, transforms: [] }, DEFAULT_COSTS, false);
  return encodeJpeg(drawComparison({ image, labels: labels!, boundaries }));
}

export async function writeTrainingReport(
  directory: string,
  { summary, scoreName, checkpoint: { losses, validations }, samples, isFinal }: TrainingProgress,
): Promise<void> {
  const pictures = [];
  await mkdir(path.join(directory, SAMPLES_DIRECTORY), { recursive: true });
  for (const [index, sample] of samples
    .filter(({ prediction }) => prediction.cascade ?? prediction.probabilities.choroid)
    .entries()) {
    const file = `${SAMPLES_DIRECTORY}/${index + 1}.jpg`;
    await writeFileAtomic(path.join(directory, file), await drawSample(sample));
    pictures.push({ file, caption: `Validation scan ${index + 1}, after step ${validations.at(-1)?.step}` });
  }
  const stepsPerPoint = Math.ceil(losses.length / MAX_CURVE_POINTS) || 1;
  const lossPoints = Array.from({ length: Math.ceil(losses.length / stepsPerPoint) }, (_, index) => ({
    x: Math.min(losses.length, (index + 1) * stepsPerPoint),
    y: mean(losses.slice(index * stepsPerPoint, (index + 1) * stepsPerPoint)),
  }));
  const scorePoints = validations.map(({ step, score }) => ({ x: step, y: score }));
  await writeReport(directory, {
    title: 'Training',
    summary: `${summary} ${losses.length} steps ${isFinal ? 'done' : 'so far'}.`,
    isLive: !isFinal,
    sections: [
      {
        title: 'Curves',
        charts: [
          { kind: 'lines', title: 'Training loss', x: 'Step', y: 'Loss', points: lossPoints },
          { kind: 'lines', title: `Validation ${scoreName}`, x: 'Step', y: scoreName, points: scorePoints },
        ],
      },
      {
        title: 'Sample predictions',
        note: 'The model’s lines are in colour, and the labels’ are dashed in white.',
        pictures,
      },
    ],
  });
}
