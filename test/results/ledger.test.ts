import { mkdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Ledger, type LedgerEntry } from '../../src/results/ledger/ledger.ts';
import { LEDGER_FILE } from '../../src/results/layout.ts';
import { writeTestFile, createTempDirectory } from '../support/files.ts';

const resolvePath = createTempDirectory();
const createEntry = (source: string, value: number): LedgerEntry => ({
  source,
  stamp: '',
  content: '',
  recipe: '',
  status: 'done',
  folders: [],
  rows: { table: [{ value }] },
});
const formatValues = (ledger: Ledger) =>
  Array.from(
    ledger.listSummaries(),
    ({ source }) => `${source}=${ledger.getEntry(source)!.rows.table![0]!.value}`,
  ).join();

async function openLedger(directory: string): Promise<Ledger> {
  mkdirSync(resolvePath(directory), { recursive: true });
  const ledger = await Ledger.read(resolvePath(directory));
  ledger.compactFile(resolvePath('temporary'));
  return ledger;
}

test('a ledger that is truncated at any byte keeps every complete line, and can be written to again', async () => {
  const ledger = await openLedger('whole');
  ledger.put(createEntry('眼', 1));
  ledger.put(createEntry('b', 2));
  ledger.put(createEntry('眼', 3));
  ledger.remove('b');
  const states = ['', '眼=1', '眼=1,b=2', '眼=3,b=2', '眼=3'];
  const bytes = readFileSync(resolvePath('whole', LEDGER_FILE));
  for (let length = bytes.indexOf('\n') + 1; length <= bytes.length; length++) {
    const truncated = bytes.subarray(0, length);
    writeTestFile(resolvePath('cut', LEDGER_FILE), truncated);
    (await openLedger('cut')).put(createEntry('c', 4));
    const state = states[truncated.filter((byte) => byte === 0x0a).length - 1];
    expect(formatValues(await Ledger.read(resolvePath('cut')))).toBe([state, 'c=4'].filter(Boolean).join());
  }
});

test('a damaged line loses only its own entry, and compaction erases a removed source', async () => {
  const ledger = await openLedger('damaged');
  for (const source of ['a', 'b', 'CANARY', 'd']) ledger.put(createEntry(source, 1));
  ledger.remove('CANARY');
  const file = resolvePath('damaged', LEDGER_FILE);
  writeTestFile(file, readFileSync(file, 'utf8').replace('"b"', '\0\0\0'));
  expect(formatValues(await openLedger('damaged'))).toBe('a=1,d=1');
  expect(readFileSync(file, 'utf8')).not.toContain('CANARY');
});

test('a newer format is rejected with its number', async () => {
  writeTestFile(resolvePath('later', LEDGER_FILE), '{"format":2}\n');
  await expect(Ledger.read(resolvePath('later'))).rejects.toThrow('has format 2');
});
