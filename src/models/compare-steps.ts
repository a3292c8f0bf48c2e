import type { PreprocessingStep } from '../choroid/preprocessing-step.ts';

const moveStripToEnd = (steps: PreprocessingStep[]) =>
  steps.toSorted((first, second) => Number(first.step === 'strip') - Number(second.step === 'strip'));

/**
 * Whether two lists of steps prepare a scan alike. The position of `strip` is ignored: a whole scan is flattened during
 * prediction, and so after a custom stage that follows the preprocess stage.
 */
export const isSamePreprocessing = (first: PreprocessingStep[], second: PreprocessingStep[]): boolean =>
  JSON.stringify(moveStripToEnd(first)) === JSON.stringify(moveStripToEnd(second));
