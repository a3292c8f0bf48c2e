import { getConsumers, getUpstreamIds, type GraphNode } from './graph.ts';
import { planGraph } from './plan.ts';
import { createProblem, suggestName, type JsonPath, type Problem } from './problems.ts';
import { anything, isPerItemStage } from './stage.ts';

function getFromPath(node: GraphNode, input?: string): JsonPath {
  const isNamed = input !== undefined && Object.keys(node.stage.inputs).length > 1;
  return ['stages', node.index, 'from', ...(isNamed ? [input] : [])];
}

function findConnectionProblems(node: GraphNode, nodes: GraphNode[], declaredIds: string[]): Problem[] {
  const inputs = Object.keys(node.stage.inputs);
  const unknownInputProblems = Object.keys(node.from)
    .filter((input) => !inputs.includes(input))
    .map((input) =>
      createProblem(getFromPath(node, input), `"${node.type}" has no input "${input}".`, suggestName(input, inputs)),
    );

  const portProblems = Object.entries(node.stage.inputs).flatMap(([input, port]) => {
    const path = getFromPath(node, input);
    const compatibleIds = nodes
      .filter((other) => other !== node && other.stage.output?.name === port.name)
      .map(({ id }) => id);
    const suggestion =
      compatibleIds.length > 0
        ? `Connect one of: ${compatibleIds.join(', ')}.`
        : `Add a stage that emits ${port.name}.`;
    if (!node.from[input])
      return [createProblem(path, `Nothing feeds the input "${input}", which takes ${port.name}.`, suggestion)];
    return node.from[input].flatMap((id) => {
      if (!declaredIds.includes(id))
        return [createProblem(path, `No stage has the id "${id}".`, suggestName(id, declaredIds))];
      const upstream = nodes.find((other) => other.id === id);
      // An output port whose type could not be inferred is reported at the first stage that has this problem.
      if (!upstream || [port.name, anything.name].includes(upstream.stage.output?.name ?? '')) return [];
      return [
        createProblem(
          path,
          `"${node.id}" takes ${port.name}, but "${id}" emits ${upstream.stage.output?.name ?? 'nothing'}.`,
          suggestion,
        ),
      ];
    });
  });
  return [...unknownInputProblems, ...portProblems];
}

/** Orders each node after its upstream nodes. Omits nodes that are on a cycle or downstream of one. */
export function sortTopologically(nodes: GraphNode[]): GraphNode[] {
  const remaining = new Map(nodes.map((node) => [node.id, node]));
  const ordered: GraphNode[] = [];
  for (;;) {
    const ready = [...remaining.values()].find((node) => !getUpstreamIds(node).some((id) => remaining.has(id)));
    if (!ready) return ordered;
    remaining.delete(ready.id);
    ordered.push(ready);
  }
}

/** Finds the topologies in which one branch could deadlock on another. */
function findDeadlockProblems(nodes: GraphNode[]): Problem[] {
  const nodesById = new Map(nodes.map((node) => [node.id, node]));

  /** Returns the id of the nearest upstream stream whose items correspond one to one with those of `ids`. */
  function findOriginStream(ids: string[], consumer: string): string {
    if (ids.length > 1) return consumer;
    const node = nodesById.get(ids[0]!)!;
    return isPerItemStage(node.stage) ? findOriginStream(Object.values(node.from)[0]!, node.id) : node.id;
  }

  /** Returns `id` or an ancestor of it that has another consumer, which backpressure from here would also block. */
  function findForkNode(id: string, consumers: Set<string>): string | undefined {
    const ancestors = new Set([id]);
    for (const ancestor of ancestors) {
      const node = nodesById.get(ancestor)!;
      if (node.stage.output?.single) ancestors.delete(ancestor);
      else getUpstreamIds(node).forEach((upstream) => ancestors.add(upstream));
    }
    const hasExternalConsumer = (ancestor: string) =>
      getConsumers(nodes, ancestor).filter((consumer) => !ancestors.has(consumer.id)).length >
      (consumers.has(ancestor) ? 1 : 0);
    return [...ancestors].find(hasExternalConsumer);
  }

  return nodes.flatMap((node) => {
    const branches = Object.entries(node.from);
    if (node.stage.kind === 'join') {
      const origins = new Set(branches.map(([input, ids]) => findOriginStream(ids, `${node.id}.${input}`)));
      const message = `A join pairs the branches of one stream, but these come from: ${[...origins].join(', ')}.`;
      return origins.size > 1
        ? [createProblem(getFromPath(node), message, 'Use only per-item stages between the fork and the join.')]
        : [];
    }
    const upstream = getUpstreamIds(node);
    const forkId =
      upstream.length > 1 ? upstream.map((id) => findForkNode(id, new Set([id]))).find(Boolean) : undefined;
    const message = `"${node.id}" reads its inputs sequentially, which could stall the other consumers of "${forkId}".`;
    return forkId ? [createProblem(getFromPath(node), message, 'Give each input a separate chain of stages.')] : [];
  });
}

const isFusedWithUpstream = (cache: GraphNode, nodes: GraphNode[]) =>
  planGraph(sortTopologically(nodes), 1).every((unit) => unit.nodes[0] !== cache);

/** `declaredIds` and `consumedIds` also cover the stages that were too invalid to become nodes. */
export function checkWiring(nodes: GraphNode[], declaredIds: string[], consumedIds: Set<string>): Problem[] {
  const problems = nodes.flatMap((node) => findConnectionProblems(node, nodes, declaredIds));
  const ordered = sortTopologically(nodes);
  const unsorted = nodes.filter((node) => !ordered.includes(node));
  if (unsorted[0]) {
    const message = `These stages are on a cycle or downstream of one: ${unsorted.map(({ id }) => id).join(', ')}.`;
    problems.push(createProblem(getFromPath(unsorted[0]), message, 'Items must flow one way, from sources to sinks.'));
  }
  const isValid = problems.length === 0 && nodes.length === declaredIds.length;
  if (isValid) problems.push(...findDeadlockProblems(nodes));

  for (const { id, index, stage, cache } of nodes) {
    if (stage.output && !consumedIds.has(id)) {
      problems.push(
        createProblem(['stages', index], `Nothing reads from "${id}".`, 'Connect it to another stage, or remove it.'),
      );
    }
    if (
      cache &&
      isValid &&
      !isFusedWithUpstream(
        nodes.find((node) => node.id === id)!,
        nodes,
      )
    ) {
      const message =
        'A cache must be the only consumer of a pool stage, with no random stage among the pool stages just before it.';
      problems.push(
        createProblem(['stages', index, 'from'], message, 'Put it directly after reading or preprocessing.'),
      );
    }
    for (const file of stage.writes ?? []) {
      const earlier = nodes.find((other) => other.index < index && other.stage.writes?.includes(file));
      if (earlier)
        problems.push(
          createProblem(['stages', index], `"${earlier.id}" writes ${file} too.`, 'Remove one of the two.'),
        );
    }
  }
  return problems;
}
