import { createReadStream } from 'node:fs';
import { formatCsv, type Row } from '../../formats/csv.ts';
import { comparePaths } from '../../formats/find-files.ts';
import { writeFileAtomic } from '../../util/atomic-write.ts';
import { getFileStamp, statIfExists } from '../ledger/fingerprint.ts';

const CHUNK_BYTES = 2 ** 18;

export interface TableContents {
  columns: string[];
  listSources(): string[];
  getRows(source: string): Row[];
}

/**
 * A CSV file that is always replaced atomically, so a reader never sees a partial row. Unchanged rows are copied as
 * bytes, and changed rows are appended after them.
 */
export class LiveTable {
  readonly file: string;
  readonly #temporaryPath: string;
  /** The byte length of each source's rows, in file order. */
  readonly #byteLengths = new Map<string, number>();
  #changedSources = new Set<string>();
  #header = '';
  /** The file's stamp after the last publish. If it differs, another program saved the file, and it is rewritten. */
  #stamp: string | undefined;

  constructor(file: string, temporaryPath: string) {
    this.file = file;
    this.#temporaryPath = temporaryPath;
  }

  markChanged(source: string): void {
    this.#changedSources.add(source);
  }

  /** If this fails, the file is unchanged, and the next call publishes the changes. */
  async publish(contents: TableContents, { sorted }: { sorted: boolean }): Promise<void> {
    const header = formatCsv(contents.columns, []);
    const isIntact = header === this.#header && getFileStamp(await statIfExists(this.file)) === this.#stamp;
    const changedSources = this.#changedSources;
    this.#changedSources = new Set();
    const rewritesAll = !isIntact || (sorted && !this.#staysSorted(changedSources));
    if (!rewritesAll && changedSources.size === 0) return;
    try {
      const writtenLengths = new Map<string, number>();
      const unchanged = rewritesAll ? [header] : this.#readRowsExcept(changedSources);
      const sources = rewritesAll ? contents.listSources().toSorted(comparePaths) : [...changedSources];
      async function* generateChunks() {
        yield* unchanged;
        yield* formatRows(sources, contents, writtenLengths);
      }
      await writeFileAtomic(this.file, generateChunks(), { temporaryPath: this.#temporaryPath });
      if (rewritesAll) this.#byteLengths.clear();
      for (const source of changedSources) this.#byteLengths.delete(source);
      for (const [source, length] of writtenLengths) this.#byteLengths.set(source, length);
      [this.#header, this.#stamp] = [header, getFileStamp(await statIfExists(this.file))];
    } catch (error) {
      this.#changedSources = new Set([...changedSources, ...this.#changedSources]);
      throw error;
    }
  }

  #staysSorted(changedSources: Set<string>): boolean {
    const order = [...[...this.#byteLengths.keys()].filter((source) => !changedSources.has(source)), ...changedSources];
    return order.every((source, index) => index === 0 || comparePaths(order[index - 1]!, source) < 0);
  }

  async *#readRowsExcept(excludedSources: Set<string>): AsyncGenerator<Buffer> {
    let [start, end] = [0, Buffer.byteLength(this.#header)];
    const readRange = () =>
      end === start ? [] : createReadStream(this.file, { start, end: end - 1, highWaterMark: CHUNK_BYTES });
    for (const [source, length] of this.#byteLengths) {
      if (excludedSources.has(source)) {
        yield* readRange();
        start = end + length;
      }
      end += length;
    }
    yield* readRange();
  }
}

/** Yields the rows as chunks of CSV text, and records each source's byte length in `lengths`. */
function* formatRows(sources: string[], { columns, getRows }: TableContents, lengths: Map<string, number>) {
  let chunk = '';
  for (const source of sources) {
    const text = formatCsv(columns, getRows(source), false);
    if (text) lengths.set(source, Buffer.byteLength(text));
    chunk += text;
    if (chunk.length < CHUNK_BYTES) continue;
    yield chunk;
    chunk = '';
  }
  yield chunk;
}
