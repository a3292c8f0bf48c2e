import { UsageError } from '../util/errors.ts';

import { InvalidGraphError } from '../graphs/problems.ts';
import type { Parameter } from '../graphs/schema.ts';
import { expandGraph, openGraph } from '../plugins/open-graph.ts';
import { EXIT_STATUS } from './exit-status.ts';
import { readGraphArguments, type GraphArguments, type GraphFlags } from './graph-arguments.ts';
import { formatColumns, printJson, printLines, type ListingFlags } from './print.ts';

type CheckFlags = GraphFlags & ListingFlags & { diagram?: string | true };

async function describeGraph(graphArguments: GraphArguments, { diagram }: CheckFlags) {
  const graph = await openGraph(graphArguments, { values: graphArguments.values, partial: true });
  const diagramFile = diagram === true ? `${graphArguments.name}.svg` : diagram;
  if (diagramFile) await (await import('./diagram.ts')).writeDiagram(graph, diagramFile);
  const { parameters = {} } = (await expandGraph(graphArguments)).document as {
    parameters?: Record<string, Parameter>;
  };
  const rows = Object.entries(parameters).map(([parameter, { description = '', required }]) => [
    parameter,
    JSON.stringify(graph.parameters[parameter]) ?? (required ? '(required)' : ''),
    description,
  ]);
  return {
    jsonFields: { parameters },
    headline: `${graph.nodes.length} stages, ${rows.length} parameters${diagramFile ? `, drawn in ${diagramFile}` : ''}`,
    rows,
  };
}

async function describeExperiment({ file, document, plugins, values }: GraphArguments, { diagram }: CheckFlags) {
  if (diagram) throw new UsageError('--diagram takes a graph, not an experiment.');
  const { planCells } = await import('../experiments/cells.ts');
  const { experiment, cells } = await planCells(document, { file, plugins, values, output: '', partial: true });
  const variants = [...new Set(cells.map(({ variant }) => variant.name))];
  const rows = Object.entries({ ...experiment.factors, extra: experiment.extra }).map(([factor, levels]) => [
    factor,
    Object.keys(levels).join(','),
  ]);
  return { jsonFields: { variants }, headline: `${variants.length} variants in ${cells.length} cells`, rows };
}

export async function runCheckCommand(pathOrName: string, flags: CheckFlags): Promise<void> {
  const graphArguments = await readGraphArguments(pathOrName, flags);
  try {
    const { jsonFields, headline, rows } = await (graphArguments.isExperiment ? describeExperiment : describeGraph)(
      graphArguments,
      flags,
    );
    if (flags.json) printJson({ problems: [], ...jsonFields });
    else printLines([`${graphArguments.name} is valid: ${headline}.`, ...formatColumns(rows, '  ')]);
  } catch (error) {
    if (!(flags.json && error instanceof InvalidGraphError)) throw error;
    printJson({ problems: error.problems });
    process.exitCode = EXIT_STATUS.usage;
  }
}
