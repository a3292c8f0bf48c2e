import type { Scale } from '../../formats/scale.ts';
import { resampleLabels } from '../../imaging/resample.ts';
import type { Scan } from '../scan.ts';
import { recordTransform } from '../transforms.ts';
import { standardizeImage } from './standard-grid.ts';

/** Standardises the image of `scan`, moves its labels with it, and records the transform. */
export function standardizeScan(scan: Scan, targetUm: Scale): Scan {
  const { image, grid } = standardizeImage(scan.image, targetUm, scan.spacingUm);
  const inputSize = { width: scan.image.width, height: scan.image.height };
  const labels = scan.labels && resampleLabels(scan.labels, grid);
  return recordTransform(scan, { kind: 'resample', inputSize, grid }, { image, labels });
}
