import { closeSync, existsSync, openSync } from 'node:fs';
import path from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { tryLock } from 'fs-native-extensions';
import { OutputLockedError } from './errors.ts';

// Both files are empty and are never deleted: two processes could otherwise lock different files with the same name.
const LOCK_FILE = '.lock';
/** Held in addition to LOCK_FILE by a short-term holder, which tells a run to wait rather than fail. */
const SHORT_TERM_LOCK_FILE = '.lock-brief';
const POLL_INTERVAL_MS = 25;

/** Returns undefined if the lock is held. The operating system releases it on disposal or when the process exits. */
function tryLockFile(file: string): Disposable | undefined {
  using stack = new DisposableStack();
  const descriptor = stack.adopt(openSync(file, 'a+'), closeSync);
  return tryLock(descriptor) ? stack.move() : undefined;
}

/** Locks a directory for a run. Waits for a short-term holder, and throws OutputLockedError if another run holds it. */
export async function lockDirectory(directory: string): Promise<Disposable> {
  const [lockFile, shortTermFile] = [path.join(directory, LOCK_FILE), path.join(directory, SHORT_TERM_LOCK_FILE)];
  for (; ; await setTimeout(POLL_INTERVAL_MS)) {
    const uncontendedLock = tryLockFile(lockFile);
    if (uncontendedLock) return uncontendedLock;
    const hasShortTermFile = existsSync(shortTermFile);
    using shortTermLock = hasShortTermFile ? tryLockFile(shortTermFile) : undefined;
    if (hasShortTermFile && !shortTermLock) continue;
    // A short-term holder may have finished since the first attempt, and no other can start now.
    const lock = tryLockFile(lockFile);
    if (lock) return lock;
    throw new OutputLockedError(`Another process is writing to ${directory}. Stop it, or choose another --output.`);
  }
}

/** Runs a short task with the directory locked. Returns false, without running it, if another process holds the lock. */
export async function tryWithDirectoryLock(directory: string, task: () => Promise<void>): Promise<boolean> {
  using shortTermLock = tryLockFile(path.join(directory, SHORT_TERM_LOCK_FILE));
  using lock = shortTermLock && tryLockFile(path.join(directory, LOCK_FILE));
  if (!lock) return false;
  await task();
  return true;
}
