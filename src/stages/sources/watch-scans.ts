import { statSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { z } from 'zod';
import { UsageError } from '../../util/errors.ts';
import { readRange } from '../../formats/scans/read-range.ts';
import { RUN_RECORD_FILE } from '../../graphs/output-directory.ts';
import { defineSource } from '../../graphs/stage.ts';
import { INPUT_DIRECTORY, RESULTS_WRITER } from '../../results/resources.ts';
import { Watcher, type FormatInspector } from '../../watching/watcher.ts';
import { scanFiles } from '../ports.ts';
import { pathsOption, assertInputIsNotOutput, resolveInputs } from '../../datasets/input-paths.ts';
import {
  detectFileKind,
  NON_SYSTEM_FILE_NAMES,
  describeExportPart,
  TEMPORARY_NAMES,
} from '../../formats/scans/file-kind.ts';

const TAIL_BYTES = 1024;
const MAX_SECONDS = 86_400;

/** Detects a stalled copy of a preallocated file, whose uncompressed pixels would decode without an error. */
async function endsInZeros(file: string): Promise<boolean> {
  const { size } = await stat(file);
  const length = Math.min(size, TAIL_BYTES);
  return (await readRange(file, { offset: size - length, length })).every((byte) => byte === 0);
}

const formatInspector: FormatInspector = {
  classifyFile: detectFileKind,
  describePart: describeExportPart,
  multipartPattern: /\.xml$/i,
  looksIncomplete: (file) => endsInZeros(file).catch(() => true),
};

const isIgnored = (name: string) =>
  name.startsWith('.') || TEMPORARY_NAMES.test(name) || !NON_SYSTEM_FILE_NAMES.test(name);
const seconds = z.number().min(0).max(MAX_SECONDS);

export default defineSource({
  summary: 'Watches a directory until stopped, and lists each complete file that has no results in the ledger.',
  options: z.strictObject({
    paths: pathsOption.refine((paths) => paths.length === 1, 'Expected one directory').describe('The directory.'),
    quiet: seconds.default(2).describe('Seconds that a file must be unchanged before it is read.'),
    patience: seconds
      .default(15)
      .describe('Seconds that a file that looks incomplete must be unchanged before it is read anyway.'),
  }),
  example: { paths: ['exports'] },
  output: scanFiles,
  incremental: 'endless',

  prepare({ paths, quiet, patience }, context) {
    const [root] = resolveInputs(paths, context) as [string];
    if (!statSync(root).isDirectory()) throw new UsageError(`${root} is a file. Give the directory to watch.`);
    assertInputIsNotOutput(root, context);
    context.provide(INPUT_DIRECTORY, () => ({ root }));
    return { root, debounceMs: 1000 * quiet, incompleteTimeoutMs: 1000 * patience };
  },

  async *run(settings, { inject, report, ending }) {
    const writer = await inject(RESULTS_WRITER);
    if (!writer) throw new UsageError('watch-scans needs a write-tables stage, which keeps its ledger.');
    // The output directory has its run record by now, so it is ignored like that of any other run.
    const options = { ...settings, ...formatInspector, isIgnored, skipMarker: RUN_RECORD_FILE };
    const watcher = new Watcher(options, writer.inputTracker, report, ending);
    for await (const { source, stagingDirectory, ...value } of watcher.watchFiles())
      yield { key: source, epoch: 0, stagingDirectory, metadata: { source }, value };
  },
});
