// Runs one shipped graph, and prints its peak resident memory and elapsed time as JSON.
import { setTimeout as sleep } from 'node:timers/promises';
import { readGraphFile, getShippedGraphPath } from '../src/graphs/graph-file.ts';
import { runGraph } from '../src/graphs/run.ts';
import { CATALOG_URL, openGraph } from '../src/plugins/open-graph.ts';

export interface Job {
  graph: string;
  output: string;
  values: Record<string, unknown>;
  /** A delay before each item reaches the sink. */
  pauseMs?: number;
}

const { graph: name, output, values, pauseMs } = JSON.parse(process.argv[2]!) as Job;
const graph = await openGraph(
  { document: await readGraphFile(getShippedGraphPath(name)), file: getShippedGraphPath(name) },
  { values },
);

async function* delayEachItem(items: AsyncIterable<unknown>) {
  for await (const item of items) yield sleep(pauseMs, item);
}

if (pauseMs) {
  const sink = graph.nodes.at(-1)!;
  const run = sink.stage.run as (...args: unknown[]) => unknown;
  sink.stage = {
    ...sink.stage,
    run: (inputs: { input: AsyncIterable<unknown> }, ...rest: unknown[]) =>
      run({ input: delayEachItem(inputs.input) }, ...rest),
  };
}

await runGraph(graph, { output, catalogUrl: CATALOG_URL });
console.log(
  JSON.stringify({
    megabytes: Math.round(process.resourceUsage().maxRSS / 1024),
    seconds: Math.round(process.uptime()),
  }),
);
