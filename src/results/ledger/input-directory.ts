import { existsSync } from 'node:fs';
import path from 'node:path';
import { listScanFiles } from '../../formats/scans/file-kind.ts';
import { computeContentHash } from './fingerprint.ts';
import type { Ledger } from './ledger.ts';

/** The input of a run. */
export interface InputDirectory {
  /** The absolute path that every `source` is relative to. */
  root: string;
  /** The sources that the run was given. Absent if it watches the directory. */
  sources?: Set<string>;
}

/**
 * Whether `root` holds the scans of the ledger, as it does after they were moved or mounted elsewhere. Different scans
 * with the same names must not replace the ledger's results.
 */
export async function containsSameScans(ledger: Ledger, root: string): Promise<boolean> {
  const hashedEntries = [...ledger.listSummaries()].filter(({ content }) => content);
  const presentEntries = hashedEntries.filter(({ source }) => existsSync(path.join(root, source)));
  for (const { source, content } of presentEntries)
    if ((await computeContentHash(await listScanFiles(path.join(root, source)))) !== content) return false;
  return presentEntries.length > 0 || hashedEntries.length === 0;
}
