import { randomInt } from 'node:crypto';
import { closeSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { open, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { setTimeout } from 'node:timers/promises';
import { hasErrorCode } from './errors.ts';

/** Windows and SMB return these while another process, such as a virus scanner or a spreadsheet, has the file open. */
const SHARING_VIOLATION_CODES = ['EPERM', 'EACCES', 'EBUSY'];
/** The delay before each retry of a rename. They add up to about 1.3 s. */
const RETRY_DELAYS_MS = [10, 20, 40, 80, 160, 320, 640];

type Chunk = string | Uint8Array;

export interface AtomicWriteOptions {
  /** A path on the same file system. The default is the target's path with a numeric suffix. */
  temporaryPath?: string;
}

export const isSharingViolation = (error: unknown): boolean =>
  SHARING_VIOLATION_CODES.some((code) => hasErrorCode(error, code));

const createTemporaryPath = (file: string) => `${file}.${randomInt(2 ** 32)}`;

/** Node's errors from `write` and `fsync` name no path. */
function addPathToError(error: unknown, file: string): unknown {
  if (error instanceof Error && 'syscall' in error) error.message = `Cannot write ${file}: ${error.message}`;
  return error;
}

async function renameWithRetry(from: string, to: string): Promise<void> {
  for (const delayMs of RETRY_DELAYS_MS) {
    try {
      return await rename(from, to);
    } catch (error) {
      if (!isSharingViolation(error)) throw error;
    }
    await setTimeout(delayMs);
  }
  await rename(from, to);
}

/** Renames a file or directory, and blocks the thread between retries of a sharing violation. */
export function renameWithRetrySync(from: string, to: string): void {
  for (const delayMs of RETRY_DELAYS_MS) {
    try {
      return renameSync(from, to);
    } catch (error) {
      if (!isSharingViolation(error)) throw error;
    }
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, delayMs);
  }
  renameSync(from, to);
}

/**
 * Replaces `file` with all of `contents`, synced to disk, or else leaves it unchanged and removes the temporary file.
 * An existing file keeps its permissions, and a symbolic link keeps its target.
 */
export async function writeFileAtomic(
  file: string,
  contents: Chunk | Iterable<Chunk> | AsyncIterable<Chunk>,
  options: AtomicWriteOptions = {},
): Promise<void> {
  const existing = await stat(file).catch(() => undefined);
  const target = existing ? await realpath(file) : file;
  const { temporaryPath = createTemporaryPath(target) } = options;
  try {
    {
      await using handle = await open(temporaryPath, 'w', existing?.mode);
      // Unlike `write`, `writeFile` continues after a short write.
      await writeFile(handle, contents);
      await handle.sync();
    }
    await renameWithRetry(temporaryPath, target);
  } catch (error) {
    await rm(temporaryPath, { force: true }).catch(() => {});
    throw addPathToError(error, file);
  }
}

/** The same replacement, for a caller whose updates must not interleave. The file gets default permissions. */
export function writeFileAtomicSync(
  file: string,
  chunks: Iterable<Chunk>,
  { temporaryPath = createTemporaryPath(file) }: AtomicWriteOptions = {},
): void {
  try {
    const descriptor = openSync(temporaryPath, 'w');
    try {
      for (const chunk of chunks) writeFileSync(descriptor, chunk);
      fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
    renameWithRetrySync(temporaryPath, file);
  } catch (error) {
    rmSync(temporaryPath, { force: true });
    throw addPathToError(error, file);
  }
}
