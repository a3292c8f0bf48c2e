import { sortTopologically } from './check-wiring.ts';
import { getUpstreamIds, type GraphNode } from './graph.ts';
import { anything, type Port } from './stage.ts';

/** Replaces each `anything` port of a node with the output port of its first upstream node. */
export function inferPortTypes(nodes: GraphNode[]): void {
  const nodesById = new Map(nodes.map((node) => [node.id, node]));
  for (const node of sortTopologically(nodes)) {
    const { stage, from } = node;
    const hasNamedInputs = stage.anyInputs && Object.keys(from).length > 0;
    const inputs = hasNamedInputs
      ? Object.keys(from).map((name): [string, Port] => [name, anything])
      : Object.entries(stage.inputs);
    const upstreamPort = nodesById.get(getUpstreamIds(node)[0] ?? '')?.stage.output;
    if (!upstreamPort || !inputs.some(([, port]) => port.name === anything.name)) continue;
    const resolvePort = (port: Port) => (port.name === anything.name ? upstreamPort : port);
    node.stage = {
      ...stage,
      inputs: Object.fromEntries(inputs.map(([name, port]) => [name, resolvePort(port)])),
      output: stage.output && resolvePort(stage.output),
    };
  }
}
