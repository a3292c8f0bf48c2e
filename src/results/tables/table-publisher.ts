import path from 'node:path';
import type { RunEvent } from '../../graphs/stage.ts';
import { isSharingViolation } from '../../util/atomic-write.ts';
import { CoalescingScheduler } from '../../util/coalescing-scheduler.ts';
import { RunError } from '../../util/errors.ts';
import { getTableFile } from '../layout.ts';
import { getCurrentRows, type Ledger } from '../ledger/ledger.ts';
import type { ResultStore } from '../result-store.ts';
import { listEstimateRows } from './estimate-rows.ts';
import { LiveTable } from './live-table.ts';
import { filterRunTables } from './run-tables.ts';

/** However large the tables grow, a burst of changes spends under a tenth of its time on copying them. */
const SCHEDULE = {
  minDelayMs: 200,
  durationFactor: 10,
  ignoreSingleSlowRun: true,
  retryDelayMs: 1000,
  finalRun: 'never',
} as const;

/** Keeps the CSV tables equal to the ledger. A single change is published immediately, and a burst in batches. */
export class TablePublisher {
  readonly #ledger: Ledger;
  readonly #tables: { name: string; columns: string[]; table: LiveTable }[];
  readonly #report: (event: RunEvent) => void;
  readonly #scheduler = new CoalescingScheduler(() => this.#publishTables({ sorted: false }), SCHEDULE);
  readonly #extraColumns = new Set<string>();
  /** Changed sources whose `file` event has not been reported yet. */
  #unreportedSources = new Set<string>();
  /** The names of the tables that another program has locked, joined for a message. Empty if there are none. */
  #lockedTables = '';

  constructor(store: ResultStore, columnsByTable: Record<string, string[]>, report: (event: RunEvent) => void) {
    this.#ledger = store.ledger;
    this.#report = report;
    this.#tables = filterRunTables(store.directory, Object.keys(columnsByTable)).map((name) => ({
      name,
      columns: columnsByTable[name]!,
      table: new LiveTable(store.resolvePath(getTableFile(name)), store.resolvePath(store.createStagingPath())),
    }));
    this.#collectExtraColumns();
    store.addChangeListener((source) => this.#markChanged(source));
  }

  /** Publishes changes until `shutdown` is aborted, and then calls `publishSorted`. */
  async run(shutdown: AbortSignal): Promise<void> {
    // Publishing outside the scheduler starts no delay, so the first row is not held back.
    if (!(await this.#publishTables({ sorted: false }))) this.#scheduler.request();
    await this.#scheduler.run(shutdown);
    await this.publishSorted();
  }

  /** Publishes the tables sorted by source. Throws if one of them is locked. */
  async publishSorted(): Promise<void> {
    this.#collectExtraColumns();
    if (await this.#publishTables({ sorted: true })) return;
    throw new RunError(
      `${this.#lockedTables} could not be replaced. Close it and run the command again: no result is lost.`,
    );
  }

  #markChanged(source: string): void {
    for (const column of this.#ledger.getSummary(source)?.extraColumns ?? []) this.#extraColumns.add(column);
    for (const { table } of this.#tables) table.markChanged(source);
    this.#unreportedSources.add(source);
    this.#scheduler.request();
  }

  #collectExtraColumns(): void {
    this.#extraColumns.clear();
    for (const { extraColumns = [] } of this.#ledger.listSummaries())
      for (const column of extraColumns) this.#extraColumns.add(column);
  }

  /** Returns false if a table is locked. */
  async #publishTables(options: { sorted: boolean }): Promise<boolean> {
    const changedSources = this.#unreportedSources;
    this.#unreportedSources = new Set();
    await this.#ledger.flush();
    const lockedTables = [];
    for (const { name, columns, table } of this.#tables) {
      const contents = {
        // The tables of estimates and skipped files have no manifest columns.
        columns: columns.includes('status') ? [...columns, ...this.#extraColumns] : columns,
        listSources: () => Array.from(this.#ledger.listSummaries(), ({ source }) => source),
        getRows: (source: string) => {
          const entry = this.#ledger.getEntry(source);
          if (!entry) return [];
          const results = getCurrentRows(entry);
          return name === 'estimates' ? listEstimateRows(results) : (results.rows[name] ?? []);
        },
      };
      try {
        await table.publish(contents, options);
      } catch (error) {
        if (!isSharingViolation(error)) throw error;
        lockedTables.push(path.basename(table.file));
      }
    }
    this.#reportLockedTables(lockedTables.join(' and '));
    for (const source of changedSources) {
      const summary = this.#ledger.getSummary(source);
      if (summary) this.#report({ kind: 'file', source, status: summary.status, reason: summary.reason });
    }
    return lockedTables.length === 0;
  }

  #reportLockedTables(lockedTables: string): void {
    if (lockedTables === this.#lockedTables) return;
    this.#lockedTables = lockedTables;
    const text = lockedTables
      ? `${lockedTables} cannot be replaced, and may be open in another program. The run continues, and updates it once it is closed.`
      : 'The tables are up to date again.';
    this.#report({ kind: 'message', text });
  }
}
