import { UsageError } from '../util/errors.ts';
import type { Graph, GraphNode } from '../graphs/graph.ts';
import type { Stage } from '../graphs/stage.ts';
import { tableRows } from '../stages/ports.ts';

/** The source and the sink run in the process that owns the ledger. The `middle` nodes run on the workers. */
export function splitGraph({ name, nodes }: Graph): { source: GraphNode; middle: GraphNode[]; sink: GraphNode } {
  const [source, ...otherSources] = nodes.filter(({ stage }) => stage.kind === 'source');
  const [sink, ...otherSinks] = nodes.filter(({ stage }) => stage.kind === 'sink');
  if (
    !source?.stage.incremental ||
    sink?.stage.inputs.input?.name !== tableRows.name ||
    sink.from.input!.length > 1 ||
    otherSources.length + otherSinks.length > 0
  ) {
    throw new UsageError(
      `${name} cannot be distributed. --queue takes an experiment, or a graph that leads from find-scans or watch-scans to write-tables.`,
    );
  }
  return { source, middle: nodes.filter((node) => node !== source && node !== sink), sink };
}

/** Returns a copy of `node` that runs `stage` with no options. */
export const replaceStage = (node: GraphNode, stage: Stage): GraphNode => ({ ...node, stage, options: {} });
