import { setImmediate } from 'node:timers/promises';
import type { Row } from '../formats/csv.ts';
import { comparePaths } from '../formats/find-files.ts';
import type { Ledger } from '../results/ledger/ledger.ts';
import type { FrameSummary, MapSummary } from './contents.ts';
import { compareByReviewPriority, summarizeFrames } from './frame-summaries.ts';
import { renderPage } from './html.ts';

/** The event loop gets a turn after this many ledger entries. */
const ENTRIES_PER_BATCH = 200;

/** Renders the report page of `segment` and `watch`. */
export async function renderScanReport(ledger: Ledger): Promise<string> {
  const frames: FrameSummary[] = [];
  const maps: MapSummary[] = [];
  const skippedRows: Row[] = [];
  const sources = Array.from(ledger.listSummaries(), ({ source }) => source).toSorted(comparePaths);
  for (const [index, source] of sources.entries()) {
    const entry = ledger.getEntry(source);
    for (const frame of entry ? summarizeFrames(entry, maps) : []) frames.push(frame);
    if (entry?.status === 'skipped') skippedRows.push({ source, reason: entry.reason });
    if ((index + 1) % ENTRIES_PER_BATCH === 0) await setImmediate();
  }
  return renderPage('report', {
    title: 'Choroid measurements',
    summary: 'The values are those of measurements.csv. To correct a scan, run “pipeline review” on this directory.',
    scans: { frames: frames.toSorted(compareByReviewPriority), maps },
    sections: [{ title: 'Files that are not scans', table: { columns: ['source', 'reason'], rows: skippedRows } }],
  });
}
