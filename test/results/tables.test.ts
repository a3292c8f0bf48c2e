import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { comparePaths } from '../../src/formats/find-files.ts';
import { Ledger } from '../../src/results/ledger/ledger.ts';
import { LiveTable } from '../../src/results/tables/live-table.ts';
import { TablePublisher } from '../../src/results/tables/table-publisher.ts';
import { ResultStore } from '../../src/results/result-store.ts';
import { Random } from '../../src/util/random.ts';
import { writeTestFile, readTable, createTempDirectory } from '../support/files.ts';
import { waitUntil } from '../support/running.ts';

vi.mock('node:fs/promises', { spy: true });

const resolvePath = createTempDirectory();
const createSystemError = (code: string) => Object.assign(new Error(code), { code });

test('after any additions, replacements, removals, failures and edits by others, the table has exactly the expected rows', async () => {
  const random = new Random(1);
  const state = new Map<string, Record<string, string>[]>();
  const contents = {
    columns: ['source', 'text'],
    listSources: () => [...state.keys()],
    getRows: (source: string) => state.get(source) ?? [],
  };
  const file = resolvePath('table.csv');
  const table = new LiveTable(file, resolvePath('temporary'));
  for (let step = 0; step < 200; step++) {
    for (let change = random.below(4); change > 0; change--) {
      const source = ['a/2', 'a/10', 'a.b', 'é,"', 'z'][random.below(5)]!;
      state.set(
        source,
        Array.from({ length: random.below(3) }, () => ({ source, text: `眼\n${random.below(999)}` })),
      );
      table.markChanged(source);
    }
    const [fault, sorted] = [random.below(10), random.below(4) === 0];
    if (fault === 0) writeTestFile(file, 'saved by a spreadsheet');
    if (fault === 1) {
      vi.mocked(rename).mockRejectedValueOnce(createSystemError('EIO'));
      await table.publish(contents, { sorted }).catch(() => {});
      vi.mocked(rename).mockReset();
    }
    await table.publish(contents, { sorted });
    const rows = readTable(file);
    const ordered = sorted ? rows : rows.toSorted((a, b) => comparePaths(a.source!, b.source!));
    expect(ordered).toEqual(['a/2', 'a/10', 'a.b', 'é,"', 'z'].flatMap(contents.getRows));
  }
});

async function startPublisher(name: string) {
  mkdirSync(resolvePath(name));
  const events: string[] = [];
  const store = new ResultStore(resolvePath(name), await Ledger.read(resolvePath(name)));
  const publisher = new TablePublisher(store, { table: ['source'] }, (event) =>
    events.push(event.kind === 'message' ? event.text : event.kind),
  );
  const shutdown = new AbortController();
  const commitSource = (source: string) =>
    store.commitEntry({ source, stamp: '', content: '', recipe: '', status: 'done', rows: { table: [{ source }] } });
  const readText = () => readFileSync(resolvePath(name, 'table.csv'), 'utf8');
  const running = publisher.run(shutdown.signal);
  commitSource('a');
  await waitUntil(() => expect(events).toEqual(['file']));
  return { store, events, shutdown, commitSource, readText, running };
}

test('one slow write does not delay the next row by ten times its duration', async () => {
  const { store, events, shutdown, commitSource, readText, running } = await startPublisher('stalled');
  vi.spyOn(store.ledger, 'flush').mockImplementationOnce(() => sleep(1000));
  commitSource('b');
  await waitUntil(() => expect(events).toHaveLength(2));
  commitSource('c');
  await vi.waitFor(() => expect(readText()).toBe('source\na\nb\nc\n'), { timeout: 8000 });
  shutdown.abort();
  await running;
});

test('a locked table is reported once, and is updated when it is unlocked', async () => {
  const { events, shutdown, commitSource, readText, running } = await startPublisher('held');
  vi.mocked(rename).mockRejectedValue(createSystemError('EPERM'));
  for (const [index, source] of ['b', 'c'].entries()) {
    commitSource(source);
    await waitUntil(() => expect(events).toHaveLength(3 + index));
  }
  expect(readText()).toBe('source\na\n');
  expect(events[1]).toContain('table.csv cannot be replaced');
  vi.mocked(rename).mockReset();
  await waitUntil(() => expect(readText()).toBe('source\na\nb\nc\n'));

  vi.mocked(rename).mockRejectedValue(createSystemError('EPERM'));
  commitSource('d');
  shutdown.abort();
  await expect(running).rejects.toThrow('no result is lost');
  vi.mocked(rename).mockReset();
});

test('a full disk ends the run, and leaves the earlier table and no temporary file', async () => {
  const { store, commitSource, readText, running } = await startPublisher('full');
  vi.mocked(rename).mockRejectedValueOnce(createSystemError('ENOSPC'));
  commitSource('b');
  await expect(running).rejects.toThrow('ENOSPC');
  store[Symbol.dispose]();
  expect(readText()).toBe('source\na\n');
  expect(readdirSync(resolvePath('full'))).toEqual(['ledger.jsonl', 'table.csv']);
});
