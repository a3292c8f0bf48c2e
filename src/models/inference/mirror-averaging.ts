import type { PreprocessingStep } from '../../choroid/preprocessing-step.ts';

/** Prediction implements these on planes, and export on the values of an ONNX graph. */
interface MirrorOperations<Image, Result> {
  run(image: Image): Result;
  /** Reverses the columns. */
  mirror(image: Image): Image;
  /** Reverses the columns of `mirroredResult`, and averages it with `result`. */
  average(result: Result, mirroredResult: Result): Result;
}

/**
 * Runs `image`. If `steps` has the `mirror` step, also runs its mirror image and averages the results. Left and right
 * eyes then get symmetric results, and disagreement between the two passes shows as intermediate probabilities.
 */
export function runWithMirrorAveraging<Image, Result>(
  steps: readonly PreprocessingStep[],
  image: Image,
  { run, mirror, average }: MirrorOperations<Image, Result>,
): Result {
  if (!steps.some(({ step }) => step === 'mirror')) return run(image);
  const mirroredResult = run(mirror(image));
  return average(run(image), mirroredResult);
}
