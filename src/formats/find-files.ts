import { readdir, realpath, stat } from 'node:fs/promises';
import path from 'node:path';
import { compareNames } from './name-order.ts';

export interface FoundFile {
  path: string;
  /** Relative to the search root, with forward slashes. */
  name: string;
  /** `bytes` and `modified` (mtime in ms) are 0 for a dangling symbolic link, which fails later when it is read. */
  bytes: number;
  modified: number;
}

/** Compares relative paths with forward slashes in the order that `findFiles` returns them. */
export function comparePaths(a: string, b: string): number {
  const [first, second] = [a.split('/'), b.split('/')];
  const mismatchIndex = first.findIndex((part, index) => part !== second[index]);
  return mismatchIndex < 0
    ? first.length - second.length
    : compareNames(first[mismatchIndex]!, second[mismatchIndex] ?? '');
}

export const getRelativeName = (directory: string, file: string): string =>
  path.relative(directory, file).split(path.sep).join('/');

export function containsPath(directory: string, other: string): boolean {
  const relativePath = path.relative(directory, other);
  return relativePath.split(path.sep)[0] !== '..' && !path.isAbsolute(relativePath);
}

export async function describeFile(file: string, name: string): Promise<FoundFile> {
  const stats = await stat(file).catch(() => undefined);
  return { path: file, name, bytes: stats?.size ?? 0, modified: stats?.mtimeMs ?? 0 };
}

export interface FileSearchOptions {
  /** Matches the base names of the files to include. */
  names: RegExp;
  /** A subdirectory that contains a file with this name is skipped. */
  skipMarker: string;
}

/** Lists a directory's non-hidden entries, unsorted. A symbolic link has the type of its target. */
export async function listDirectory(directory: string): Promise<{ name: string; isDirectory: boolean }[]> {
  const entries = [];
  for (const entry of await readdir(directory, { withFileTypes: true })) {
    if (entry.name.startsWith('.')) continue;
    const target = entry.isSymbolicLink() ? await stat(path.join(directory, entry.name)).catch(() => undefined) : entry;
    // Reading a FIFO or a device file could block indefinitely.
    if (target && !target.isFile() && !target.isDirectory()) continue;
    entries.push({ name: entry.name, isDirectory: Boolean(target?.isDirectory()) });
  }
  return entries;
}

/** Recursively lists the non-hidden files under `root`, sorted by name. Throws if a directory cannot be listed. */
export async function findFiles(root: string, { names, skipMarker }: FileSearchOptions): Promise<FoundFile[]> {
  const found: FoundFile[] = [];

  async function visitDirectory(directory: string, ancestors: string[]): Promise<void> {
    const realPath = await realpath(directory);
    const entries = await listDirectory(directory);
    if (ancestors.includes(realPath) || (directory !== root && entries.some(({ name }) => name === skipMarker))) return;
    for (const entry of entries.toSorted((a, b) => compareNames(a.name, b.name))) {
      const file = path.join(directory, entry.name);
      if (entry.isDirectory) await visitDirectory(file, [...ancestors, realPath]);
      else if (names.test(entry.name)) found.push(await describeFile(file, getRelativeName(root, file)));
    }
  }
  await visitDirectory(root, []);
  return found;
}
