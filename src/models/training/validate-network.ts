import type { PreprocessingStep } from '../../choroid/preprocessing-step.ts';
import type { Prediction, Scan } from '../../choroid/scan.ts';
import type { Weights } from '../../nn/weights.ts';
import { mean } from '../../statistics/descriptive.ts';
import type { Engine } from '../../tensor/engine.ts';
import { RunError } from '../../util/errors.ts';
import { isSamePreprocessing } from '../compare-steps.ts';
import { Predictor } from '../inference/predictor.ts';
import type { ResolvedNetwork } from '../network.ts';

/** The training report shows the predictions of this many validation scans. */
const MAX_SAMPLES = 3;

export interface ValidationSample {
  scan: Scan;
  prediction: Prediction;
}

/** Returns the mean score of `scans`, and the first predictions. Each scan must have had the steps `preprocessing`. */
export async function validateNetwork(
  engine: Engine,
  network: ResolvedNetwork,
  weights: Weights,
  scans: AsyncIterable<Scan>,
  preprocessing: PreprocessingStep[],
): Promise<{ score: number; samples: ValidationSample[] }> {
  await using predictor = new Predictor(engine, network, weights);
  const scores: number[] = [];
  const samples: ValidationSample[] = [];
  for await (const scan of scans) {
    if (!isSamePreprocessing(scan.preprocessing, preprocessing)) {
      throw new RunError(
        `Validation scans have the preprocessing ${JSON.stringify(scan.preprocessing)}, but training patches have ${JSON.stringify(preprocessing)}. Give both the same steps.`,
      );
    }
    const { score, prediction } = await predictor.validate(scan, scan.labels!);
    scores.push(score);
    if (prediction && samples.length < MAX_SAMPLES) samples.push({ scan, prediction });
  }
  return { score: mean(scores.filter(Number.isFinite)) || 0, samples };
}
