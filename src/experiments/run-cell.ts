import { runGraph, type RunSettings, type RunSummary } from '../graphs/run.ts';
import type { GraphRun } from './cells.ts';

/** Runs a cell's graphs sequentially. Finished runs are skipped, and interrupted ones resume. */
export async function runCell(runs: Pick<GraphRun, 'graph' | 'output'>[], settings: RunSettings): Promise<RunSummary> {
  let failures = 0;
  for (const { graph, output } of runs) {
    const summary = await runGraph(graph, { ...settings, output, resume: true, overwrite: false });
    failures += summary.failures;
    if (summary.stopped) return { failures, stopped: true };
  }
  return { failures, stopped: false };
}
