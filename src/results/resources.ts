import type { ResourceKey } from '../graphs/resources.ts';
import type { InputDirectory } from './ledger/input-directory.ts';
import type { ResultsWriter } from './results-writer.ts';

/** Provided by find-scans or watch-scans. */
export const INPUT_DIRECTORY: ResourceKey<InputDirectory> = { name: 'source of scan files' };

/** Provided by write-tables. In a graph without that stage, a source has no ledger and lists every file. */
export const RESULTS_WRITER: ResourceKey<ResultsWriter> = { name: 'writer of results' };
