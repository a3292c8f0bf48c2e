import path from 'node:path';
import { Readable } from 'node:stream';
import { z } from 'zod';
import type { Graph } from '../graphs/graph.ts';
import { runGraph, type RunSettings, type RunSummary } from '../graphs/run.ts';
import { defineStream, type Item } from '../graphs/stage.ts';
import { getFileMetadata } from '../results/item-metadata.ts';
import { version } from '../util/installation.ts';
import { scanFiles, tableRows, type ScanFile, type TableRows } from '../stages/ports.ts';
import { Dispatcher } from './dispatcher.ts';
import { splitGraph, replaceStage } from './graph-parts.ts';
import { fileResultSchema, toGraphReference, type FileJob } from './jobs.ts';

/** Enough to saturate tens of workers. Backpressure holds the remaining files at the source. */
const MAX_CONCURRENT_JOBS = 256;

function createRemoteStage(dispatcher: Dispatcher, run: Pick<FileJob, 'graph' | 'values'>) {
  return defineStream({
    summary: 'Converts each file to table rows on a remote worker.',
    options: z.strictObject({}),
    inputs: { input: scanFiles },
    output: tableRows,

    async *run({ input }, _, { seed, identity, claimOutput, ending }) {
      const output = await claimOutput();
      async function dispatchFile({
        key,
        stagingDirectory,
        metadata,
        value,
      }: Item<ScanFile>): Promise<Item<TableRows>[]> {
        const stagingRoot = path.posix.dirname(stagingDirectory!);
        const job: FileJob = {
          ...run,
          version,
          seed,
          identity,
          output,
          stagingRoot,
          metadata: getFileMetadata({ key, metadata }),
          value,
        };
        const result = await dispatcher.run(key, job, ending, { drain: true });
        if (result === undefined) return [];
        const { attempt, items } = fileResultSchema.parse(result);
        return items.map((item) => ({
          key,
          epoch: 0,
          stagingDirectory: `${stagingRoot}/${attempt}`,
          metadata: item.metadata,
          value: { ...item.value, source: key } as TableRows,
        }));
      }
      yield* Readable.from(input).flatMap(dispatchFile, { concurrency: MAX_CONCURRENT_JOBS });
    },
  });
}

/** Runs a graph's source and sink locally, and its other stages on the queue's workers. */
export function distributeFiles(
  address: string,
  graph: Graph,
  { file, values }: { file: string; values: Record<string, unknown> },
  settings: RunSettings,
): Promise<RunSummary> {
  const { source, middle, sink } = splitGraph(graph);
  const last = middle.find(({ id }) => id === sink.from.input![0])!;
  const log = (text: string) => settings.report?.({ kind: 'message', text });
  // The workers do not list the inputs, of which there may be thousands.
  const run = {
    graph: toGraphReference(file),
    values: { ...values, ...(graph.incidentalParameters.includes('input') && { input: ['.'] }) },
  };
  return Dispatcher.use(address, 'files', log, (dispatcher) => {
    const remote = { ...replaceStage(last, createRemoteStage(dispatcher, run)), from: { input: [source.id] } };
    return runGraph(graph, settings, [source, remote, sink]);
  });
}
