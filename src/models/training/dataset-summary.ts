import type { Target } from '../../choroid/labels.ts';
import type { DatasetEntry } from '../../datasets/scan-reference.ts';
import { getSubject } from '../../datasets/subjects.ts';
import { computeDigest } from '../../util/digest.ts';

/** model.json stores these counts in its provenance. */
interface SplitCounts {
  scans: number;
  subjects: number;
}

export interface DatasetSummary {
  training: SplitCounts;
  validation: SplitCounts;
  /** False if a validation scan is also a training scan. */
  isHeldOut: boolean;
  /** The targets that some training scan has labels for. */
  labelledTargets: Set<Target>;
  /** Of all pixels and labels, and of each scan's split. */
  digest: string;
}

const countSplit = (entries: DatasetEntry[]): SplitCounts => ({
  scans: entries.length,
  subjects: new Set(entries.map(getSubject)).size,
});

export function summarizeDataset(entries: DatasetEntry[]): DatasetSummary {
  const { train = [], validation = [] } = Object.groupBy(entries, ({ part }) => part);
  const trainingKeys = new Set(train.map(({ key }) => key));
  return {
    training: countSplit(train),
    validation: countSplit(validation),
    isHeldOut: !validation.some(({ key }) => trainingKeys.has(key)),
    labelledTargets: new Set(train.flatMap(({ targets }) => targets)),
    digest: computeDigest(entries.map((entry) => entry.digest + entry.part).join()),
  };
}
