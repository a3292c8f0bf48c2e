import { z } from 'zod';
import { countProbabilities, scoreSegmentation } from '../../choroid/metrics.ts';
import { defineJoin } from '../../graphs/stage.ts';
import { scans, scores, segmentations } from '../ports.ts';
import { requireLabels } from '../../choroid/require-labels.ts';
import { assertSameGrid } from '../../choroid/transforms.ts';

export default defineJoin({
  summary: "Compares a segmentation with the scan's labels.",
  options: z.strictObject({}),
  inputs: { scan: scans, segmentation: segmentations },
  output: scores,

  run({ scan, segmentation }) {
    assertSameGrid(scan, segmentation);
    const { boundaries, targets, vessels } = segmentation;
    const labels = requireLabels(scan);
    const counts = countProbabilities(segmentation, labels);
    return {
      subject: scan.subject,
      group: scan.group,
      scores: { ...scoreSegmentation(segmentation, labels, counts), seconds: segmentation.seconds },
      counts,
      comparison: { image: scan.image, labels, boundaries, vessels: targets.includes('choroid') ? undefined : vessels },
    };
  },
});
