import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { combineFingerprints, readStamps } from '../../src/results/ledger/fingerprint.ts';
import { InputTracker } from '../../src/results/ledger/input-tracker.ts';
import type { FileOutcome } from '../../src/results/ledger/file-outcome.ts';
import { Ledger } from '../../src/results/ledger/ledger.ts';
import { ResultStore } from '../../src/results/result-store.ts';
import { writeTestFile, createTempDirectory } from '../support/files.ts';

const resolvePath = createTempDirectory();
const outcome: FileOutcome = { source: 'a', status: 'done', rows: {} };

test.each([
  ['is unchanged', () => {}, 'done'],
  ['is deleted', (file: string) => rmSync(file), 'done'],
  ['changes', (file: string) => void writeTestFile(file, 'the rest of it'), 'failed'],
])('a file that %s during processing gets the expected status', async (name, modifyFile, status) => {
  mkdirSync(resolvePath(name));
  const tracker = new InputTracker(
    new ResultStore(resolvePath(name), await Ledger.read(resolvePath(name))),
    resolvePath(),
    'method',
  );
  const files = [writeTestFile(resolvePath('a'), 'a part')];
  const stagingDirectory = await tracker.admitFile({
    source: 'a',
    files,
    stamp: combineFingerprints(await readStamps(files)),
    metadata: null,
    isSkipped: false,
  });
  writeTestFile(resolvePath(name, stagingDirectory!, 'scans/a/0.csv'), '');
  modifyFile(files[0]!);
  await tracker.recordOutcome(outcome, stagingDirectory);
  expect(tracker.store.ledger.getSummary('a')).toMatchObject({ status });
  expect(existsSync(resolvePath(name, 'scans/a/0.csv')), 'the committed file exists').toBe(status === 'done');
  expect(existsSync(resolvePath(name, stagingDirectory!)), 'the staging directory exists').toBe(false);
});
