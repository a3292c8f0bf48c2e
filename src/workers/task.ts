import { isExpectedError, getErrorMessage } from '../util/errors.ts';
import { Random } from '../util/random.ts';

/**
 * Plain data about an item that every per-item stage preserves, also when the item fails. The runtime never reads it.
 * A module that attaches metadata declares its optional members by augmenting this interface.
 */
export interface ItemMetadata {}

/** Identifies an item. `key` and `epoch`, with the run seed and a stage id, determine that stage's random numbers. */
export interface ItemHeader {
  /** Unique within an epoch. For a scan, its path below the input directory. */
  key: string;
  epoch: number;
  /** The item's position in the stream, from which a run can resume. */
  position?: number;
  /** Set when the same scan occurs several times in an epoch. */
  repeat?: { index: number; of: number };
  metadata?: ItemMetadata;
  /** The item is never repeated, so it is not cached. */
  once?: boolean;
  /** The directory, relative to the output directory, that holds the item's files until a sink commits them. */
  stagingDirectory?: string;
}

export interface ItemContext extends ItemHeader {
  random: Random;
  /** The output directory, for a stage that declares `writes`. */
  output: string;
}

/** Returning undefined drops the item. */
export type ItemFunction = (value: never, settings: never, context: ItemContext) => unknown;

export interface Step {
  id: string;
  type: string;
  /** The file of the plugin that declares the stage type. */
  plugin?: string;
  /** Call the `runPart` of a scatter stage instead of its `run`. */
  isPart?: boolean;
  settings: unknown;
}

/** The work of one or more fused stages on one item. */
export interface Task {
  steps: Step[];
  value: unknown;
  header: ItemHeader;
  seed: number;
  output: string;
}

export interface Failure {
  stage: string;
  message: string;
  /** `input`: only this item fails. `run`: the run stops. `bug`: the run stops, and `message` is a stack trace. */
  scope: 'input' | 'run' | 'bug';
  /** The input was skipped intentionally. */
  isSkipped?: boolean;
  /** The input was read completely and is invalid, so a retry would fail in the same way. */
  isPermanent?: boolean;
}

/** Errors are returned as values, since structured cloning loses their class and fields. */
export type Outcome<T = unknown> = { value: T } | { failure: Failure };

const INPUT_FAILURES: Record<string, Partial<Failure>> = {
  InputError: { scope: 'input', isPermanent: true },
  SkippedInput: { scope: 'input', isPermanent: true, isSkipped: true },
  UnreadableInput: { scope: 'input' },
};

/** An outcome with the duration of each step that ran. */
export type TimedOutcome = Outcome & { stepDurationsMs: number[] };

export function describeFailure(stage: string, error: unknown): Failure {
  if (isExpectedError(error)) return { stage, message: error.message, scope: 'run', ...INPUT_FAILURES[error.name] };
  return { stage, message: (error instanceof Error && error.stack) || getErrorMessage(error), scope: 'bug' };
}

export async function executeTask(
  { steps, value, header, seed, output }: Task,
  resolveFunction: (step: Step, index: number) => ItemFunction | Promise<ItemFunction>,
): Promise<TimedOutcome> {
  const stepDurationsMs: number[] = [];
  for (const [index, step] of steps.entries()) {
    try {
      const run = await resolveFunction(step, index);
      const random = new Random(seed, step.id, header.epoch, header.key);
      const startTime = performance.now();
      value = await run(value as never, step.settings as never, { ...header, random, output });
      stepDurationsMs.push(performance.now() - startTime);
    } catch (error) {
      return { failure: describeFailure(step.id, error), stepDurationsMs };
    }
    if (value === undefined) break;
  }
  return { value, stepDurationsMs };
}
