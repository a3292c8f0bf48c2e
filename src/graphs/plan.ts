import { getConsumers, getUpstreamIds, type GraphNode } from './graph.ts';
import { isPerItemStage } from './stage.ts';

/** The unit of scheduling: one node, or a fused chain of pool nodes that processes each item in a single task. */
export interface ExecutionUnit {
  nodes: GraphNode[];
  /** The limit on output that is in flight or unconsumed. One item is always allowed, whatever its size. */
  window: { items: number; bytes: number };
}

const MEGABYTE = 2 ** 20;
const DEFAULT_MEGABYTES = 64;
const MEGABYTES_PER_WORKER = 16;
const DEFAULT_ITEMS = 8;
const ITEMS_PER_WORKER = 4;

export const runsInPool = ({ stage }: GraphNode): boolean => isPerItemStage(stage) && stage.thread !== 'main';

function canFuse(chain: GraphNode[], next: GraphNode, nodes: readonly GraphNode[]): boolean {
  const last = chain.at(-1)!;
  const isOnlyConnection = getConsumers(nodes, last.id).length === 1 && getUpstreamIds(next).length === 1;
  const cacheStaysValid = !next.cache || chain.every(({ stage }) => stage.kind === 'map' && !stage.random);
  const bothInPool = runsInPool(last) && runsInPool(next) && next.stage.kind === 'map';
  return bothInPool && isOnlyConnection && cacheStaysValid && !last.cache && !last.buffer;
}

/** Returns the units in topological order. */
export function planGraph(nodes: readonly GraphNode[], workers: number): ExecutionUnit[] {
  const chains: GraphNode[][] = [];
  for (const node of nodes) {
    const chain = chains.find((candidate) => candidate.at(-1)!.id === getUpstreamIds(node)[0]);
    if (chain && canFuse(chain, node, nodes)) chain.push(node);
    else chains.push([node]);
  }
  return chains.map((chain) => {
    const {
      items = Math.max(DEFAULT_ITEMS, ITEMS_PER_WORKER * workers),
      megabytes = Math.max(DEFAULT_MEGABYTES, MEGABYTES_PER_WORKER * workers),
    } = chain.at(-1)!.buffer ?? {};
    return { nodes: chain, window: { items, bytes: megabytes * MEGABYTE } };
  });
}
