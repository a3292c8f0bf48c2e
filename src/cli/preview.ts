import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { z } from 'zod';
import { UsageError } from '../util/errors.ts';
import { drawContactSheet, type Thumbnail } from '../formats/contact-sheet.ts';
import { getUpstreamIds, type Graph, type GraphNode } from '../graphs/graph.ts';
import { suggestName } from '../graphs/problems.ts';
import { runGraph, type RunSettings, type RunSummary } from '../graphs/run.ts';
import { defineSink } from '../graphs/stage.ts';
import { generateThumbnails } from './thumbnails.ts';
import { writeFileAtomic } from '../util/atomic-write.ts';

const MAX_THUMBNAILS = 16;

/** Returns `last` and its transitive upstream nodes. `nodes` is in topological order. */
function selectUpstreamNodes(lastNode: GraphNode, nodes: GraphNode[]): GraphNode[] {
  const requiredIds = new Set([lastNode.id]);
  for (const node of nodes.toReversed())
    if (requiredIds.has(node.id)) getUpstreamIds(node).forEach((id) => requiredIds.add(id));
  return nodes.filter(({ id }) => requiredIds.has(id));
}

/** Runs the subgraph that ends at stage `id` and draws its first items. Files that those stages write are discarded. */
export async function previewStage(graph: Graph, id: string, settings: RunSettings): Promise<RunSummary> {
  const nodesWithOutput = graph.nodes.filter(({ stage }) => stage.output);
  const node = nodesWithOutput.find((candidate) => candidate.id === id);
  if (!node) {
    const ids = nodesWithOutput.map((candidate) => candidate.id);
    throw new UsageError(
      `--preview needs a stage with an output, and the graph has none with the id "${id}". ${suggestName(id, ids)}`,
    );
  }

  const thumbnails: Thumbnail[] = [];
  const stage = defineSink({
    summary: 'Collects thumbnails of the first items.',
    options: z.strictObject({}),
    inputs: { input: node.stage.output! },
    recordsFailures: true,
    async run({ input }) {
      for await (const item of input) {
        for await (const thumbnail of generateThumbnails(item, node.stage.output!))
          if (thumbnails.push(thumbnail) === MAX_THUMBNAILS) return;
      }
    },
  });
  const sinkNode = {
    id: `${id}.preview`,
    index: -1,
    type: 'preview',
    stage,
    options: {},
    rawOptions: {},
    from: { input: [id] },
    enabled: true,
  };
  const tempDirectory = await mkdtemp(path.join(tmpdir(), 'choroid-preview-'));
  const previewGraph = { ...graph, nodes: [...selectUpstreamNodes(node, graph.nodes), sinkNode] };
  const { stopped } = await runGraph(previewGraph, {
    ...settings,
    output: tempDirectory,
    resume: false,
    overwrite: false,
  }).finally(() => rm(tempDirectory, { recursive: true, force: true }));

  const file = path.join(settings.output ?? '.', `${id}.preview.png`);
  if (thumbnails.length > 0) {
    await mkdir(path.dirname(file), { recursive: true });
    await writeFileAtomic(file, await drawContactSheet(thumbnails));
  }
  settings.report?.({ kind: 'message', text: thumbnails.length > 0 ? `Wrote ${file}.` : `"${id}" emitted no items.` });
  return { failures: 0, stopped };
}
