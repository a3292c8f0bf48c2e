import { existsSync } from 'node:fs';
import { mkdir, readFile, rm } from 'node:fs/promises';
import path from 'node:path';
import { renameWithRetrySync, writeFileAtomic } from '../../util/atomic-write.ts';
import { PREVIOUS_BUNDLED_MODEL } from '../../util/installation.ts';
import { CorrectionFiles } from '../corrections/correction-files.ts';
import { getTableFile, LEDGER_FILE, STAGING_DIRECTORY } from '../layout.ts';
import { TABLES } from '../tables/result-columns.ts';
import { Ledger } from './ledger.ts';
import { storeReviewOrigins } from './review-origins.ts';

/** It is in no stage's `writes`, so no run deletes it. */
const BACKUP_DIRECTORY = `tables-of-${PREVIOUS_BUNDLED_MODEL}`;

async function hasSameFiles(backupPath: string, outputDirectory: string, names: string[]): Promise<boolean> {
  for (const name of names) {
    const copy = await readFile(path.join(backupPath, name)).catch(() => undefined);
    if (!copy?.equals(await readFile(path.join(outputDirectory, name)))) return false;
  }
  return true;
}

/**
 * Copies the tables and the ledger, and returns the name of the copy. It appears in one rename, under a name that is
 * not in use. A run that was killed after that rename has left an equal copy, which is reused.
 */
async function backUpTables(outputDirectory: string): Promise<string> {
  const resolvePath = (...parts: string[]) => path.join(outputDirectory, ...parts);
  const names = [...Object.keys(TABLES).map(getTableFile), LEDGER_FILE].filter((name) => existsSync(resolvePath(name)));
  let backupName = BACKUP_DIRECTORY;
  for (let suffix = 2; existsSync(resolvePath(backupName)); backupName = `${BACKUP_DIRECTORY}-${suffix++}`)
    if (await hasSameFiles(resolvePath(backupName), outputDirectory, names)) return backupName;

  const stagingPath = resolvePath(STAGING_DIRECTORY, BACKUP_DIRECTORY);
  await rm(stagingPath, { recursive: true, force: true });
  await mkdir(stagingPath, { recursive: true });
  for (const name of names) await writeFileAtomic(path.join(stagingPath, name), await readFile(resolvePath(name)));
  renameWithRetrySync(stagingPath, resolvePath(backupName));
  return backupName;
}

/**
 * Prepares a results directory of the previous bundled model for the current one, and returns a message for the user.
 * It changes no existing file, and may be repeated after a kill. The caller must hold the directory's lock.
 */
export async function prepareModelUpgrade(outputDirectory: string): Promise<string> {
  const ledger = await Ledger.read(outputDirectory);
  const backupName = await backUpTables(outputDirectory);
  const corrections = new CorrectionFiles(outputDirectory);
  await corrections.refresh();
  for (const { source, content } of ledger.listSummaries())
    if (corrections.getRevisionStamp(content)) await storeReviewOrigins(corrections, ledger.getEntry(source)!);
  return `${outputDirectory} holds results of the earlier bundled model (${PREVIOUS_BUNDLED_MODEL}). Its tables were copied to ${backupName}, and every scan that is found is segmented again with the current model. Reviewed frames keep their values.`;
}

/** Returns a warning if rows of measurements.csv are of a model that is not in `currentModels`. */
export function describeOtherModels(ledger: Ledger, currentModels: readonly string[]): string | undefined {
  const otherCounts = [...ledger.countRowsByModel()].filter(([model]) => !currentModels.includes(model));
  if (otherCounts.length === 0) return undefined;
  const rowCount = otherCounts.reduce((total, [, count]) => total + count, 0);
  const otherModels = otherCounts.map(([model]) => model).join(', ');
  return `Rows of ${getTableFile('measurements')} that are of another model (${otherModels}): ${rowCount}. They were reviewed, or their files have not been segmented again. Check the model column before you pool them with those of ${currentModels.join(', ')}.`;
}
