import type { NodeDocument } from './schema.ts';
import type { Stage } from './stage.ts';

/** One use of a stage in a graph. */
export interface GraphNode extends Pick<NodeDocument, 'id' | 'type' | 'buffer'> {
  /** Set for a stage that `caches`. */
  cache?: { megabytes: number };
  /** Its index in the file's `stages` array. */
  index: number;
  stage: Stage;
  options: unknown;
  /** The options as written in the file, before parameter substitution. */
  rawOptions: unknown;
  /** For each input, the ids of its upstream nodes. Their streams are concatenated in this order. */
  from: Record<string, string[]>;
  /** False when its `if` or `unless` condition is not met. A disabled node emits nothing. */
  enabled: boolean;
}

/** A validated graph, with its parameters substituted. */
export interface Graph {
  name: string;
  /** In topological order. */
  nodes: GraphNode[];
  parameters: Record<string, unknown>;
  /** The names of the parameters that are excluded from the run identity. */
  incidentalParameters: string[];
  /** A digest of each plugin's file, by its name. */
  plugins: Record<string, string>;
}

export const getUpstreamIds = (node: GraphNode): string[] => Object.values(node.from).flat();

/** A node appears once for each of its connections to `id`. */
export const getConsumers = (nodes: readonly GraphNode[], id: string): GraphNode[] =>
  nodes.flatMap((node) => getUpstreamIds(node).flatMap((upstream) => (upstream === id ? [node] : [])));
