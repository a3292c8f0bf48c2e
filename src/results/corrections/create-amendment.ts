import { fuseEvidence } from '../../choroid/fuse-evidence.ts';
import { createLabelMap } from '../../choroid/label-map.ts';
import type { Row } from '../../formats/csv.ts';
import { isExpectedError } from '../../util/errors.ts';
import type { LedgerEntry } from '../ledger/ledger.ts';
import { renderMapFiles, renderSegmentationFiles } from '../result-files.ts';
import type { Amendment } from '../result-store.ts';
import { StoredScan, type ScanDirectories } from '../stored-scan.ts';
import { createFailedCells } from '../tables/acquisition-rows.ts';
import { pickDescription } from '../tables/result-columns.ts';
import type { CorrectionFiles } from './correction-files.ts';
import { measureWithCorrections } from './measure-with-corrections.ts';

/** Never equals a revision stamp, so the entry stays stale and the amendment is retried. */
const FAILED_REVIEW_STAMP = 'not applied';

async function renderAmendment(scan: StoredScan, corrections: CorrectionFiles): Promise<Amendment> {
  const { content } = scan.entry;
  const review = corrections.getRevisionStamp(content);
  const { reviewed, mapsByFrame } = await measureWithCorrections(scan, corrections);
  const files: Amendment['files'] = [];
  for (const [frame, maps] of mapsByFrame)
    for (const file of await renderMapFiles(maps)) files.push({ ...file, frame });
  for (const frame of corrections.listFrames(content)) {
    const correction = await corrections.read(content, frame);
    if (!correction) continue;
    const fused = fuseEvidence({ correction });
    const frameFiles = await renderSegmentationFiles(
      await scan.readImage(frame),
      fused.boundaries,
      createLabelMap(fused),
    );
    for (const file of frameFiles) files.push({ ...file, frame });
  }
  return { review, reviewed, files };
}

/** If the corrections cannot be applied, all values are withheld, since a reviewer may have found them wrong. */
export async function createAmendment(
  directories: ScanDirectories,
  entry: LedgerEntry,
  corrections: CorrectionFiles,
): Promise<Amendment> {
  try {
    return await renderAmendment(await StoredScan.open(directories, entry), corrections);
  } catch (error) {
    if (!isExpectedError(error)) throw error;
    const cause = 'code' in error ? `A file cannot be read (${error.code}).` : error.message;
    const withholdValues = (row: Row) => ({
      ...pickDescription(row),
      frame: row.frame,
      first_frame: row.first_frame,
      frames: row.frames,
      ...createFailedCells({ code: 'review_not_applied', text: `The review cannot be applied. ${cause}` }),
    });
    const tables = Object.entries(entry.rows).map(([name, rows]) => [name, rows.map(withholdValues)]);
    return { review: FAILED_REVIEW_STAMP, reviewed: { rows: Object.fromEntries(tables) }, files: [] };
  }
}
