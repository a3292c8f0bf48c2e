import { sum } from './descriptive.ts';

/** Histograms of the scores (0 to 255) of the positive and the negative cases. */
export interface ScoreCounts {
  positives: number[];
  negatives: number[];
}

export const CLASSIFICATION_SCORES = [
  'accuracy',
  'dice',
  'precision',
  'recall',
  'specificity',
  'roc_auc',
  'pr_auc',
] as const;

const MIN_POSITIVE_SCORE = 128;

/** ROC AUC by the trapezoidal rule and PR AUC as average precision, as in scikit-learn. */
function computeCurveAreas({ positives, negatives }: ScoreCounts): { roc: number; pr: number } {
  let [truePositives, falsePositives, roc, pr] = [0, 0, 0, 0];
  for (let score = positives.length - 1; score >= 0; score--) {
    roc += negatives[score]! * (truePositives + positives[score]! / 2);
    truePositives += positives[score]!;
    falsePositives += negatives[score]!;
    if (positives[score]! > 0) pr += (positives[score]! * truePositives) / (truePositives + falsePositives);
  }
  return { roc: roc / (truePositives * falsePositives), pr: pr / truePositives };
}

/** Uses a probability threshold of 0.5. A score is NaN if its denominator is zero. */
export function computeClassificationScores(counts: ScoreCounts) {
  const [tp, fp] = [sum(counts.positives.slice(MIN_POSITIVE_SCORE)), sum(counts.negatives.slice(MIN_POSITIVE_SCORE))];
  const [fn, tn] = [sum(counts.positives) - tp, sum(counts.negatives) - fp];
  const { roc, pr } = computeCurveAreas(counts);
  return {
    accuracy: (tp + tn) / (tp + fp + tn + fn),
    dice: (2 * tp) / (2 * tp + fp + fn),
    precision: tp / (tp + fp),
    recall: tp / (tp + fn),
    specificity: tn / (tn + fp),
    roc_auc: roc,
    pr_auc: pr,
    area_px: tp + fp,
    labelled_area_px: tp + fn,
  };
}

/** ROC and PR points, one per distinct score in descending order. Empty unless both classes have cases. */
export function computeCurvePoints({ positives, negatives }: ScoreCounts) {
  const [positiveCount, negativeCount] = [sum(positives), sum(negatives)];
  if (positiveCount === 0 || negativeCount === 0) return [];
  const points = [{ recall: 0, falsePositiveRate: 0, precision: 1 }];
  for (let score = positives.length - 1, tp = 0, fp = 0; score >= 0; score--) {
    if (!positives[score] && !negatives[score]) continue;
    [tp, fp] = [tp + positives[score]!, fp + negatives[score]!];
    points.push({ recall: tp / positiveCount, falsePositiveRate: fp / negativeCount, precision: tp / (tp + fp) });
  }
  return points;
}
