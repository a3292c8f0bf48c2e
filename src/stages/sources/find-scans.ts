import { statSync } from 'node:fs';
import path from 'node:path';
import { z } from 'zod';
import { UsageError } from '../../util/errors.ts';
import { describeFile, findFiles, getRelativeName, type FoundFile } from '../../formats/find-files.ts';
import { readManifest, type ManifestRow } from '../../formats/manifest.ts';
import { defineSource, type SetupContext } from '../../graphs/stage.ts';
import { INPUT_DIRECTORY, RESULTS_WRITER } from '../../results/resources.ts';
import { combineFingerprints, readStamps } from '../../results/ledger/fingerprint.ts';
import { scanFiles } from '../ports.ts';
import {
  findCommonDirectory,
  createFileSearch,
  pathsOption,
  assertInputIsNotOutput,
  resolveInputs,
} from '../../datasets/input-paths.ts';
import {
  detectFileKind,
  NON_SYSTEM_FILE_NAMES,
  describeExportPart,
  TEMPORARY_NAMES,
  type FileKind,
} from '../../formats/scans/file-kind.ts';
import { manifestOption } from '../../datasets/register-manifest.ts';

async function listInputs(paths: string[], context: SetupContext) {
  const inputs = resolveInputs(paths, context).map((input) => ({ input, isDirectory: statSync(input).isDirectory() }));
  for (const { input } of inputs) assertInputIsNotOutput(input, context);
  const root = findCommonDirectory(inputs.map(({ input, isDirectory }) => (isDirectory ? input : path.dirname(input))));
  const filesByPath = new Map<string, FoundFile & FileKind>();
  for (const { input, isDirectory } of inputs) {
    for (const file of isDirectory
      ? await findFiles(input, createFileSearch(NON_SYSTEM_FILE_NAMES))
      : [await describeFile(input, '')]) {
      const isTemporary = isDirectory && TEMPORARY_NAMES.test(path.basename(file.path));
      const kind = isTemporary ? { skipReason: 'A temporary file.', parts: [] } : await detectFileKind(file.path);
      filesByPath.set(file.path, { ...file, ...kind, name: getRelativeName(root, file.path) });
    }
  }
  for (const { name, parts } of filesByPath.values())
    for (const picture of parts.flatMap((part) => filesByPath.get(part) ?? []))
      picture.skipReason = describeExportPart(name);
  return { root, files: [...filesByPath.values()] };
}

/** A file without a row gets empty cells, so that every row of the results has the same columns. */
function createEmptyRow(example?: ManifestRow): ManifestRow | undefined {
  const others = Object.fromEntries(Object.keys(example?.others ?? {}).map((heading) => [heading, '']));
  return example && { file: '', line: 0, others };
}

export default defineSource({
  summary: 'Recursively lists the files that have no results in the ledger, each with its row of the manifest.',
  options: z.strictObject({ paths: pathsOption.describe('Files and directories.'), manifest: manifestOption }),
  example: { paths: ['scans'] },
  output: scanFiles,
  incremental: 'finite',

  async prepare({ paths, manifest }, context) {
    const { root, files } = await listInputs(paths, context);
    const scans = files.filter(({ skipReason }) => !skipReason).map(({ name }) => name);
    if (scans.length === 0)
      throw new UsageError(`No scans were found in ${paths.join(', ')}. docs/formats.md lists what is read.`);
    const rows = manifest === undefined ? new Map<string, ManifestRow>() : await readManifest(manifest, scans);
    if (manifest !== undefined) {
      // An edited row reprocesses its file. Omitting the manifest by mistake must not reprocess every file.
      context.identify('manifest', 'given');
      context.protect(manifest);
    }
    const sources = new Set(files.map(({ name }) => name));
    context.provide(INPUT_DIRECTORY, () => ({ root, sources }));
    return { files, sources, rows };
  },

  async *run({ files, sources, rows }, { inject, report, stopping }) {
    const tracker = (await inject(RESULTS_WRITER))?.inputTracker;
    const listOtherSources = () => (tracker?.listSources() ?? []).filter((source) => !sources.has(source));
    for (const source of listOtherSources()) tracker?.markMissing(source);
    report({ kind: 'total', total: files.length });

    const emptyRow = createEmptyRow(rows.values().next().value);
    for (const { name: source, path: file, parts, skipReason } of files) {
      if (stopping.aborted) return;
      const manifest = rows.get(source) ?? emptyRow;
      const paths = [file, ...parts];
      const stagingDirectory = await tracker?.admitFile({
        source,
        files: paths,
        stamp: combineFingerprints(await readStamps(paths)),
        metadata: skipReason ?? (manifest && { ...manifest, file: '', line: 0 }),
        isSkipped: Boolean(skipReason),
      });
      if (tracker && !stagingDirectory) continue;
      const metadata = { source, manifest };
      yield { key: source, epoch: 0, stagingDirectory, metadata, value: { path: file, skipReason } };
    }
    for (const source of listOtherSources()) tracker?.removeIfMissingAndFailed(source);
    const reportCount = (count: number, text: string) =>
      count > 0 && report({ kind: 'message', text: `${text}: ${count}.` });
    reportCount(tracker?.upToDateCount ?? 0, 'Files that were done before and have not changed');
    reportCount(listOtherSources().length, 'Files that are not among these inputs and keep their rows');
  },
});
