import type { ScanReference } from '../../datasets/scan-reference.ts';
import type { SetupContext } from '../../graphs/stage.ts';
import { InputError, UsageError } from '../../util/errors.ts';
import { ResultsReader } from '../results-reader.ts';
import type { StoredScan } from '../stored-scan.ts';

/** Lists the accepted and corrected frames of an output directory, with the subject and group from their rows. */
export async function listReviewedScans(outputDirectory: string, { identify, protect }: SetupContext) {
  const reader = new ResultsReader(outputDirectory);
  await reader.refresh();
  const { corrections } = reader;
  protect(reader.inputDirectory);
  const scans: { name: string; suffix?: string; reference: ScanReference }[] = [];
  // Copies of one file share their corrections, and are listed once.
  const seenContents = new Set<string>();
  for (const entry of reader.listEntries()) {
    const { source: name, content } = entry;
    if (seenContents.has(content)) continue;
    seenContents.add(content);
    try {
      let scan: StoredScan | undefined;
      for (const frame of corrections.listFrames(content)) {
        const correction = await corrections.read(content, frame);
        if (correction?.verdict === 'rejected') continue;
        scan ??= await reader.openScan(entry);
        identify('corrections', [content, frame, corrections.getRevision(content, frame)].join());
        const { subject, group } = (entry.rows.measurements?.[frame] ?? {}) as { subject?: string; group?: string };
        const labels = { kind: 'correction', json: JSON.stringify(correction) } as const;
        const spacingUm = entry.records?.findLast(({ facts }) => facts.firstFrame <= frame)?.facts.scale;
        const reference = { kind: 'file', ...scan.locateFrame(frame), labels, subject, group, spacingUm } as const;
        scans.push({ name, suffix: frame > 0 ? `#${frame}` : '', reference });
      }
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      scans.push({ name, reference: { kind: 'unusable', problem: error.message } });
    }
  }
  if (scans.length > 0) return scans;
  throw new UsageError(
    `No scan in ${outputDirectory} has been accepted or corrected. Do that with \`pipeline review\` first.`,
  );
}
