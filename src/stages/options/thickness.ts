import { z } from 'zod';
import { THICKNESS_METHODS, type ThicknessMethod } from '../../choroid/measure/profile.ts';
import { isObject } from '../../graphs/problems.ts';
import type { SetupContext } from '../../graphs/stage.ts';
import { UsageError } from '../../util/errors.ts';

export const thicknessOption = z.enum(THICKNESS_METHODS).optional();

class ThicknessSetting {
  method: ThicknessMethod | undefined;
}

/**
 * Returns the run's one thickness method, as far as the stages prepared so far have set it. `measure` applies it, and
 * graphs from earlier releases also give it to `write-scan`, which prepares first.
 */
export function resolveThicknessMethod(option: ThicknessMethod | undefined, { shared }: SetupContext): ThicknessMethod {
  const setting = shared(ThicknessSetting);
  setting.method ??= option;
  if (option !== undefined && option !== setting.method) {
    throw new UsageError(
      `The option "thickness" is "${setting.method}" on one stage and "${option}" on another. Set it on the measure stage only.`,
    );
  }
  return setting.method ?? 'vertical';
}

const getRawThickness = (rawOptions: unknown) => (isObject(rawOptions) ? rawOptions.thickness : undefined);

/**
 * Returns the options of `write-scan` with the `thickness` of `measure`. A graph therefore has the same run identity
 * whether it sets the option once or twice, and output directories of earlier releases stay valid.
 */
export function inheritThicknessOption(rawOptions: unknown, nodes: { type: string; rawOptions: unknown }[]): unknown {
  const measureOptions = nodes.find(({ type }) => type === 'measure')?.rawOptions;
  const thickness = getRawThickness(rawOptions) ?? getRawThickness(measureOptions);
  return thickness === undefined ? rawOptions : { thickness };
}
