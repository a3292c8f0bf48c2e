import { instance } from '@viz-js/viz';
import { UsageError } from '../util/errors.ts';
import type { Graph } from '../graphs/graph.ts';
import { runsInPool } from '../graphs/plan.ts';
import { writeFileAtomic } from '../util/atomic-write.ts';

const FILL_COLORS = { pool: '#d6ebf8', main: '#f2f2f2' };

/** Stages that run in the pool are blue, and disabled sources are dashed. */
export async function writeDiagram({ nodes }: Graph, file: string): Promise<void> {
  if (!/\.svg$/i.test(file)) throw new UsageError(`--diagram writes SVG, so ${file} must end in .svg.`);
  const font = { fontname: 'Helvetica' };
  const graphvizGraph = {
    graphAttributes: { nodesep: 0.7, ranksep: 0.25, pad: 0.3 },
    nodeAttributes: { ...font, shape: 'box', fontsize: 12, margin: '0.25,0.08' },
    edgeAttributes: { ...font, fontsize: 10, fontcolor: '#555555' },
    nodes: nodes.map((node) => ({
      name: node.id,
      attributes: {
        label: node.id === node.type ? node.id : `${node.id}\n(${node.type})`,
        style: `rounded,filled${node.enabled ? '' : ',dashed'}`,
        fillcolor: FILL_COLORS[runsInPool(node) ? 'pool' : 'main'],
      },
    })),
    edges: nodes.flatMap(({ id, from, stage }) =>
      Object.entries(from).flatMap(([input, upstreamIds]) =>
        upstreamIds.map((tail) => {
          const portName = stage.inputs[input]!.name;
          return {
            tail,
            head: id,
            attributes: { label: input === 'input' ? ` ${portName}` : ` ${input}: ${portName}` },
          };
        }),
      ),
    ),
  };
  await writeFileAtomic(file, (await instance()).renderString(graphvizGraph, { format: 'svg' }));
}
