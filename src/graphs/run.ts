import path from 'node:path';
import { UsageError } from '../util/errors.ts';
import type { Graph, GraphNode } from './graph.ts';
import { reserveOutput } from './output-directory.ts';
import { Session, type RunSettings } from './session.ts';

export type { RunSettings };

export interface RunSummary {
  /** Items that failed and were recorded by a sink. */
  failures: number;
  /** The run was stopped before it completed. */
  stopped: boolean;
}

const rejectUndeclaredWrite = () =>
  Promise.reject(new UsageError('A stage that writes must list its files in `writes`.'));

/**
 * Runs a validated graph. All its threads have exited when the promise settles. If part of the graph runs remotely,
 * `nodes` are run locally instead of `graph.nodes`; the run identity still covers the whole graph.
 */
export async function runGraph(
  graph: Graph,
  settings: RunSettings,
  nodes: GraphNode[] = graph.nodes,
): Promise<RunSummary> {
  const { resume = false, overwrite = false, stopping, report } = settings;
  const files = graph.nodes.flatMap(({ stage }) => stage.writes ?? []);
  if (files.length > 0 && !settings.output)
    throw new UsageError(`${graph.name} writes files. Give a directory with --output.`);
  if (resume && overwrite) throw new UsageError('Give --resume or --overwrite, not both.');
  const incremental = nodes.find(({ enabled, stage }) => enabled && stage.incremental)?.stage.incremental;
  const upgradeOutput =
    incremental && nodes.find(({ enabled, stage }) => enabled && stage.upgradeOutput)?.stage.upgradeOutput;
  const upgrade =
    upgradeOutput &&
    (async (directory: string) => {
      const text = await upgradeOutput(directory);
      report?.({ kind: 'message', text });
    });

  try {
    // Disposal is in reverse order, so the directory stays locked until the session's work has ended.
    using reservations = new DisposableStack();
    await using session = new Session(graph, settings);
    session.startThreads(nodes);
    await session.prepare(nodes);
    await session.prepare(
      graph.nodes.filter((node) => !nodes.includes(node)),
      { isRemote: true },
    );
    const { identity, previousIdentity, inputs } = session;
    const output = reservations.use(
      files.length === 0
        ? undefined
        : await reserveOutput({
            directory: path.resolve(settings.output!),
            identity,
            previousIdentity,
            upgrade,
            files,
            inputs,
            overwrite,
          }),
    );
    if (resume && output?.finished) {
      report?.({ kind: 'message', text: 'This run has finished already.' });
      return { failures: output.finished.failures, stopped: false };
    }
    const failures = await session.runNodes(nodes, output?.claim ?? rejectUndeclaredWrite);
    const stopped = Boolean(stopping?.aborted) && incremental !== 'endless';
    if (!stopped && !incremental) await output?.finish(failures);
    return { failures, stopped };
  } catch (error) {
    // If disposal fails too, the wrapper would hide the message and the exit status of the original error.
    throw error instanceof SuppressedError ? error.suppressed : error;
  }
}
