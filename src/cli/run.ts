import { UsageError } from '../util/errors.ts';
import type { CellRunner } from '../experiments/run-experiment.ts';

import { runGraph, type RunSettings, type RunSummary } from '../graphs/run.ts';
import { openGraph } from '../plugins/open-graph.ts';
import { runInForeground } from './foreground.ts';
import { EXIT_STATUS } from './exit-status.ts';
import { readGraphArguments, type GraphArguments, type GraphFlags } from './graph-arguments.ts';

type RunFlags = GraphFlags & Omit<RunSettings, 'catalogUrl'> & { queue?: string; json?: boolean; preview?: string };

/** The queue's libraries are loaded only when `queue` is set. */
async function dispatchRun(
  { file, document, plugins, values, isExperiment }: GraphArguments,
  settings: RunSettings,
  { queue, preview }: RunFlags,
): Promise<RunSummary> {
  if (queue !== undefined && plugins)
    throw new UsageError(
      'Workers load only the plugins that a graph lists. Put them in its "plugins" instead of passing --plugin.',
    );
  if (isExperiment) {
    if (preview) throw new UsageError('--preview takes a graph, not an experiment.');
    const { runExperiment } = await import('../experiments/run-experiment.ts');
    const runCellsOnQueue: CellRunner = async (cells) =>
      (await import('../queue/distribute-cells.ts')).distributeCells(queue!, cells, settings);
    return runExperiment(
      document,
      { file, plugins, values },
      settings,
      queue === undefined ? undefined : runCellsOnQueue,
    );
  }
  const graph = await openGraph({ document, file, plugins }, { values });
  if (preview) return (await import('./preview.ts')).previewStage(graph, preview, settings);
  if (queue === undefined) return runGraph(graph, settings);
  return (await import('../queue/distribute-files.ts')).distributeFiles(queue, graph, { file, values }, settings);
}

export async function runGraphCommand(pathOrName: string, flags: RunFlags): Promise<void> {
  const graphArguments = await readGraphArguments(pathOrName, flags);
  const { failures, stopped } = await runInForeground(flags, (settings) =>
    dispatchRun(graphArguments, { ...flags, ...settings }, flags),
  );
  process.exitCode = stopped ? EXIT_STATUS.interrupted : failures > 0 ? EXIT_STATUS.inputsFailed : EXIT_STATUS.done;
}
