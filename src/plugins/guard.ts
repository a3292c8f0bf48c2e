import { z } from 'zod';
import { isExpectedError, getErrorMessage, PluginError } from '../util/errors.ts';
import { CancelledError } from '../graphs/runtime/inbox.ts';
import type { Stage } from '../graphs/stage.ts';

type StageFunction = (...args: unknown[]) => unknown;

const itemSchema = z.looseObject({ key: z.string(), epoch: z.int() });

/** Wraps a plugin's stage to validate its output, and to name the stage `type` and plugin `file` in its errors. */
export function guardStage(stage: Stage, type: string, file: string): Stage {
  const createPluginError = (description: string) => new PluginError(`"${type}" of the plugin ${file} ${description}`);

  function wrapError(error: unknown): unknown {
    if (isExpectedError(error) || error instanceof CancelledError) return error;
    const topStackFrame = error instanceof Error && error.stack?.split('\n').find((frame) => /^\s+at /.test(frame));
    return createPluginError(`threw: ${getErrorMessage(error)}${topStackFrame ? `\n${topStackFrame}` : ''}`);
  }

  function assertMatchesSchema(schema: z.ZodType | undefined, value: unknown, expected: string): void {
    const issue = schema?.safeParse(value).error?.issues[0];
    if (issue)
      throw createPluginError(
        `must emit ${expected}, but its output is invalid. ${issue.path.join('.') || 'The value'}: ${issue.message.replace('Invalid input: ', '')}.`,
      );
  }

  const validateValue = (value: unknown) => assertMatchesSchema(stage.output?.schema, value, stage.output?.name ?? '');

  const wrapErrors =
    (run: StageFunction): StageFunction =>
    async (...args) => {
      try {
        return await run(...args);
      } catch (error) {
        throw wrapError(error);
      }
    };

  const run = stage.run.bind(stage) as StageFunction;

  async function runForValue(...args: unknown[]): Promise<unknown> {
    const value = await run(...args);
    if (value !== undefined) validateValue(value);
    return value;
  }

  async function* runForItems(...args: unknown[]): AsyncGenerator<unknown> {
    try {
      for await (const item of run(...args) as AsyncIterable<{ value: unknown }>) {
        assertMatchesSchema(itemSchema, item, 'items of the form { key, epoch, value }');
        if (!('failure' in item)) validateValue(item.value);
        yield item;
      }
    } catch (error) {
      throw wrapError(error);
    }
  }

  return {
    ...stage,
    plugin: file,
    prepare: stage.prepare && wrapErrors(stage.prepare.bind(stage) as StageFunction),
    run: ['map', 'join', 'sink'].includes(stage.kind) ? wrapErrors(runForValue) : runForItems,
  };
}
