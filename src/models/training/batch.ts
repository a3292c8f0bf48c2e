import type { PreprocessingStep } from '../../choroid/preprocessing-step.ts';
import type { ImageBatch } from '../../nn/training/trainer.ts';

/** Patches with a label for each pixel or each patch, as the network's task requires. */
export interface Batch extends ImageBatch {
  /** The steps applied to the patches. The trained model stores them. */
  preprocessing: PreprocessingStep[];
}
