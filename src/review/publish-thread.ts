import { renderScanReport } from '../report/scan-report.ts';
import { ResultsWriter } from '../results/results-writer.ts';
import { tryWithDirectoryLock } from '../util/directory-lock.ts';

/** Applies the saved corrections to the output directory. Returns false if a run holds its lock, and so applies them. */
export default function publishCorrections(outputDirectory: string): Promise<boolean> {
  return tryWithDirectoryLock(outputDirectory, async () => {
    using writer = await ResultsWriter.open(outputDirectory, { renderReport: renderScanReport });
    await writer.applyCorrections();
  });
}
