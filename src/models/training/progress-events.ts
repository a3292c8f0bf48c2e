import type { RunEvent } from '../../graphs/stage.ts';
import type { TrainingJob } from '../../nn/training/training-loop.ts';
import { mean } from '../../statistics/descriptive.ts';

/** The reported loss is the mean over this many steps. */
const LOSS_WINDOW_STEPS = 20;

export const createProgressCallbacks = (
  report: (event: RunEvent) => void,
  { steps = Infinity, epochs }: { steps?: number; epochs?: number },
  scoreName: string,
): Pick<TrainingJob, 'onStep' | 'onValidation'> => ({
  onStep(losses, completedEpochs, { samplesPerSecond, idleFraction }) {
    const loss = mean(losses.slice(-LOSS_WINDOW_STEPS)).toFixed(4);
    const details = `loss ${loss}, ${samplesPerSecond.toFixed(0)} patches/s, device waited ${(100 * idleFraction).toFixed(1)}%`;
    // With `epochs`, the total is an estimate, since the number of patches varies between scans.
    const total = Math.min(
      steps,
      epochs ? Math.max(losses.length, Math.round((losses.length * epochs) / completedEpochs)) : steps,
    );
    report({ kind: 'progress', unit: 'steps', done: losses.length, total, details });
  },
  onValidation({ epoch, step, score, isBest }) {
    report({
      kind: 'message',
      text: `Epoch ${epoch + 1}, step ${step}: validation ${scoreName} ${score.toFixed(4)}${isBest ? ' (best)' : ''}`,
    });
  },
});
