import { PluginError, RunError } from '../../util/errors.ts';
import { describeFailure } from '../../workers/task.ts';
import type { GraphNode } from '../graph.ts';
import type { FailedItem, Item, StreamContext } from '../stage.ts';
import { getItemHeader, StageError, type Entry } from './packet.ts';

type RunFunction = (...args: unknown[]) => AsyncIterable<Item<unknown>>;

const DROPPED_FAILURE = {
  message: 'A stage of the graph dropped it.',
  scope: 'input',
  isSkipped: true,
  isPermanent: true,
} as const;

export interface StageCall {
  node: GraphNode;
  settings: unknown;
  context: StreamContext;
  /** Called for each failed item that the stage receives, except skipped inputs. */
  onFailure(item: FailedItem): void;
}

async function* runSource({ node, settings, context }: StageCall): AsyncGenerator<Entry> {
  if (!node.enabled || context.stopping.aborted) return;
  for await (const item of (node.stage.run as RunFunction)(settings, context)) {
    yield item;
    if (context.stopping.aborted) return;
  }
}

async function* runExpand({ node, settings, context }: StageCall, input: AsyncIterable<Entry>): AsyncGenerator<Entry> {
  for await (const entry of input) {
    if (!('value' in entry)) {
      yield entry;
      continue;
    }
    try {
      for await (const item of (node.stage.run as RunFunction)(entry, settings, context))
        yield { ...item, stagingDirectory: entry.stagingDirectory };
    } catch (error) {
      const failure = describeFailure(node.id, error);
      if (failure.scope !== 'input') throw new StageError(failure, entry.key);
      yield { ...getItemHeader(entry), failure };
    }
  }
}

/** Converts entries to the items that a stream stage or a sink receives, applying its failure policy. */
async function* filterEntries({ node, onFailure }: StageCall, input: AsyncIterable<Entry>): AsyncGenerator<Entry> {
  for await (const entry of input) {
    if ('skipped' in entry) {
      if (node.stage.recordsFailures === 'including-dropped')
        yield { ...getItemHeader(entry), failure: { stage: node.id, ...DROPPED_FAILURE } };
      continue;
    }
    if ('failure' in entry) {
      const { isSkipped } = entry.failure;
      if (!node.stage.recordsFailures && isSkipped) continue;
      if (!node.stage.recordsFailures) throw new StageError(entry.failure, entry.key);
      if (!isSkipped) onFailure(entry);
    }
    yield entry;
  }
}

/** Calls a stage that is not per-item. `inputs` are in the order in which the stage declares them. */
export async function* generateEntries(call: StageCall, inputs: AsyncIterable<Entry>[]): AsyncGenerator<Entry> {
  const { id, stage } = call.node;
  try {
    if (stage.kind === 'source') return yield* runSource(call);
    if (stage.kind === 'expand') return yield* runExpand(call, inputs[0]!);
    const namedInputs = Object.keys(stage.inputs).map((name, index) => [name, filterEntries(call, inputs[index]!)]);
    const result = (stage.run as RunFunction)(Object.fromEntries(namedInputs), call.settings, call.context);
    if (stage.kind === 'sink') await (result as unknown);
    else yield* result;
  } catch (error) {
    throw error instanceof RunError && !(error instanceof PluginError)
      ? error
      : new StageError(describeFailure(id, error));
  }
}

export async function* concatenateInputs(inputs: AsyncIterable<Entry>[]): AsyncGenerator<Entry> {
  for (const input of inputs) yield* input;
}
