export const SCHEDULE_NAMES = ['cosine', 'linear', 'step', 'constant'] as const;

export interface Schedule {
  schedule: (typeof SCHEDULE_NAMES)[number];
  learningRate: number;
  /** The fraction of the steps over which the rate rises from zero. */
  warmup: number;
  /** The total number of steps. If unset, the rate is constant. */
  steps?: number;
}

const DECAYS: Record<Schedule['schedule'], (progress: number) => number> = {
  cosine: (progress) => (1 + Math.cos(Math.PI * progress)) / 2,
  linear: (progress) => 1 - progress,
  step: (progress) => (progress < 0.5 ? 1 : progress < 0.75 ? 0.1 : 0.01),
  constant: () => 1,
};

/** `step` counts from 1. */
export const computeLearningRate = ({ schedule, learningRate, warmup, steps }: Schedule, step: number): number =>
  steps === undefined
    ? learningRate
    : learningRate * Math.min(1, step / (warmup * steps)) * DECAYS[schedule]((step - 1) / steps);
