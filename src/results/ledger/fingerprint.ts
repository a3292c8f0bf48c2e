import { createHash } from 'node:crypto';
import { createReadStream, stat, type Stats } from 'node:fs';
import { computeDigest } from '../../util/digest.ts';

/** Resolves to undefined on any error. The callback API takes half the time of `fs/promises`. */
export const statIfExists = (file: string): Promise<Stats | undefined> =>
  new Promise((resolve) => stat(file, (_, stats) => resolve(stats)));

/** Includes ctime, which a copy cannot preserve as it can mtime. Returns '' for anything but a regular file. */
export const getFileStamp = (stats?: Stats): string =>
  stats?.isFile() ? [stats.size, stats.mtimeMs, stats.ctimeMs].join(':') : '';

/** Combines the stamps or hashes of a file and its parts. A single value is returned unchanged. */
export const combineFingerprints = (values: string[]): string =>
  values.length === 1 ? values[0]! : computeDigest(values.join());

export const readStamps = async (files: string[]): Promise<string[]> =>
  (await Promise.all(files.map(statIfExists))).map(getFileStamp);

async function hashFile(file: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  return hash.digest('hex');
}

/** Returns '' if the first file cannot be read. The error is reported when the file is opened as a scan. */
export async function computeContentHash(files: string[]): Promise<string> {
  const hashes = [];
  for (const file of files) hashes.push(await hashFile(file).catch(() => ''));
  return hashes[0] ? combineFingerprints(hashes) : '';
}
