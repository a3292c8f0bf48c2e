import { getCellRuns, formatCellTitle, type Cell } from '../experiments/cells.ts';
import type { RunSettings, RunSummary } from '../graphs/run.ts';
import { version } from '../util/installation.ts';
import { Dispatcher } from './dispatcher.ts';
import { cellResultSchema, toGraphReference, type CellJob } from './jobs.ts';

/** Runs the cells of a grid on the queue's workers. If this run stops, they still finish their active cells. */
export function distributeCells(
  address: string,
  cells: Cell[],
  { seed = 0, stopping, report }: RunSettings,
): Promise<RunSummary> {
  const log = (text: string) => report?.({ kind: 'message', text });
  const failed = new AbortController();
  const ending = AbortSignal.any([failed.signal, ...(stopping ? [stopping] : [])]);
  const total = { failures: 0, stopped: false };
  let doneCount = 0;

  async function dispatchCell(cell: Cell, dispatcher: Dispatcher): Promise<void> {
    const runs = getCellRuns(cell).map(({ file, values, output }) => ({
      graph: toGraphReference(file),
      values,
      output,
    }));
    for (;;) {
      const result = await dispatcher.run(formatCellTitle(cell), { version, seed, runs } satisfies CellJob, ending, {
        drain: false,
      });
      if (result === undefined) return void (total.stopped = true);
      const { failures, stopped } = cellResultSchema.parse(result);
      // The worker was stopped and wrote a checkpoint, from which the resubmitted job resumes.
      if (stopped) continue;
      total.failures += failures;
      return log(`Cell ${++doneCount} of ${cells.length} is done: ${formatCellTitle(cell)}`);
    }
  }

  return Dispatcher.use(address, 'cells', log, async (dispatcher) => {
    await Promise.all(cells.map((cell) => dispatchCell(cell, dispatcher).catch((error) => failed.abort(error))));
    failed.signal.throwIfAborted();
    return total;
  });
}
