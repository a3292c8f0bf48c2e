import { existsSync, realpathSync, statSync } from 'node:fs';
import { mkdir, readdir, rm } from 'node:fs/promises';
import path from 'node:path';
import { z } from 'zod';
import { UsageError } from '../util/errors.ts';
import { containsPath } from '../formats/find-files.ts';
import { readJson, writeJson } from '../formats/json.ts';
import { BUNDLED_MODEL, PREVIOUS_BUNDLED_MODEL, version } from '../util/installation.ts';
import { lockDirectory } from '../util/directory-lock.ts';

/** Marks a directory as this program's output, and identifies the run that wrote it. */
export const RUN_RECORD_FILE = 'pipeline-run.json';

const recordSchema = z.object({
  format: z.literal(1),
  /** A digest of each component of the run identity. Values are not stored, since paths may contain patients' names. */
  identity: z.record(z.string(), z.string()),
  /** Plain names only: --overwrite deletes these. */
  files: z.array(z.string().regex(/^\w[\w.-]*$/)),
  /** Set once the run has completed. */
  finished: z.object({ failures: z.int(), wrote: z.array(z.string()) }).optional(),
});

export interface OutputRequest {
  directory: string;
  identity: Record<string, string>;
  /** The identity of the same run with the previous bundled model. */
  previousIdentity?: Record<string, string>;
  /** If given, a directory of `previousIdentity` is accepted, and `claim` calls this before it replaces the record. */
  upgrade?(directory: string): Promise<void>;
  files: string[];
  /** The absolute paths that the run reads. */
  inputs: string[];
  overwrite: boolean;
}

const REPLACE_SUGGESTION = 'Choose another --output, or pass --overwrite to replace';

const resolveRealPath = (file: string) => (existsSync(file) ? realpathSync(file) : file);

/** Disposing it releases the directory lock. */
export interface OutputReservation extends Disposable {
  /** Set if a run with the same identity has already completed in this directory. */
  finished?: { failures: number };
  /** Locks the directory and returns its path. Nothing is written or deleted before this call. */
  claim(): Promise<string>;
  finish(failures: number): Promise<void>;
}

export function findIdentityDifferences(previous: Record<string, string>, current: Record<string, string>): string[] {
  const changed = Object.keys({ ...previous, ...current }).filter((key) => previous[key] !== current[key]);
  // The `graph` digest usually changes together with a parameter, whose name is more informative.
  return changed.length > 1 ? changed.filter((key) => key !== 'graph') : changed;
}

/** Matches the temporary file of a process that was killed while it replaced the run record. */
const isTemporaryRecord = (name: string) => /^(.*)\.\d+$/.exec(name)?.[1] === RUN_RECORD_FILE;

/** Returns whether the directory needs an upgrade. Throws if it holds the output of any other run. */
function checkIdentity(stored: Record<string, string>, request: OutputRequest): boolean {
  const { directory, identity, previousIdentity = identity, upgrade } = request;
  const changed = findIdentityDifferences(stored, identity);
  if (changed.length === 0) return false;
  const hasPreviousIdentity = findIdentityDifferences(stored, previousIdentity).length === 0;
  if (hasPreviousIdentity && upgrade) return true;
  throw new UsageError(
    hasPreviousIdentity
      ? `${directory} holds the output of a run with the bundled model of release 0.1.0, which this release replaces. To continue that run, add --model ${PREVIOUS_BUNDLED_MODEL} to the command, or change "${BUNDLED_MODEL}" to "${PREVIOUS_BUNDLED_MODEL}" in the graph or experiment. To use the current model, choose another --output, or pass --overwrite.`
      : `${directory} holds the output of a different run (changed: ${changed.join(', ')}). ${REPLACE_SUGGESTION} it.`,
  );
}

async function inspectDirectory(request: OutputRequest) {
  const { directory, files, inputs, overwrite } = request;
  if (existsSync(directory) && !statSync(directory).isDirectory()) {
    throw new UsageError(`--output must be a directory, but ${directory} is a file.`);
  }
  const previousRecord = recordSchema.safeParse(
    await readJson(path.join(directory, RUN_RECORD_FILE)).catch(() => undefined),
  ).data;
  const needsUpgrade = previousRecord && !overwrite && checkIdentity(previousRecord.identity, request);

  const unownedNames = files.filter(
    (name) => !previousRecord?.files.includes(name) && existsSync(path.join(directory, name)),
  );
  // --overwrite never deletes a directory that no run wrote: it may contain the user's scans.
  const unownedDirectories = unownedNames.filter((name) => statSync(path.join(directory, name)).isDirectory());
  if (unownedDirectories.length > 0) {
    throw new UsageError(
      `${directory} already holds ${unownedDirectories.join(', ')}, which no run wrote. Choose another --output.`,
    );
  }
  if (unownedNames.length > 0 && !overwrite)
    throw new UsageError(`${directory} already holds ${unownedNames.join(', ')}. ${REPLACE_SUGGESTION} that.`);

  const obsolete = overwrite ? [...(previousRecord?.files ?? []), ...unownedNames] : [];
  const conflictingInput = inputs.find((input) =>
    obsolete.some((name) => containsPath(resolveRealPath(path.join(directory, name)), resolveRealPath(input))),
  );
  if (conflictingInput)
    throw new UsageError(
      `--overwrite would delete ${conflictingInput}, which this run reads. Choose another --output.`,
    );
  return { previousRecord, obsolete, needsUpgrade };
}

/** Rejects a directory that contains another run's output. `claim` also rejects one that another process has locked. */
export async function reserveOutput(request: OutputRequest): Promise<OutputReservation> {
  const { directory, identity, files, overwrite } = request;
  const { previousRecord } = await inspectDirectory(request);
  const recordFile = path.join(directory, RUN_RECORD_FILE);
  const record = { format: 1, version, identity, files };
  let lock: Disposable | undefined;

  async function claim(): Promise<string> {
    await mkdir(directory, { recursive: true });
    lock = await lockDirectory(directory);
    // Another run may have written here between the first inspection and the lock.
    const { obsolete, needsUpgrade } = await inspectDirectory(request);
    if (needsUpgrade) await request.upgrade!(directory);
    const temporaryFiles = (await readdir(directory)).filter(isTemporaryRecord);
    for (const name of [...obsolete, ...temporaryFiles])
      await rm(path.join(directory, name), { recursive: true, force: true });
    await writeJson(recordFile, record);
    return directory;
  }
  let claimed: Promise<string> | undefined;
  const listExistingFiles = () => files.filter((name) => existsSync(path.join(directory, name)));
  const isIntact = !overwrite && previousRecord?.finished?.wrote.every((name) => listExistingFiles().includes(name));
  return {
    finished: isIntact ? previousRecord?.finished : undefined,
    claim: () => (claimed ??= claim()),
    async finish(failures) {
      if (claimed) await writeJson(recordFile, { ...record, finished: { failures, wrote: listExistingFiles() } });
    },
    [Symbol.dispose]: () => lock?.[Symbol.dispose](),
  };
}
