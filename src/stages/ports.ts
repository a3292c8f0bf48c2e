import type { Comparison } from '../choroid/comparison.ts';
import type { ProbabilityCounts, Scores } from '../choroid/metrics.ts';
import type { Prediction, Scan, Segmentation } from '../choroid/scan.ts';
import type { Port } from '../graphs/stage.ts';
import type { Rectangle } from '../imaging/plane.ts';
import type { Batch } from '../models/training/batch.ts';
import type { Dataset, Inspection, ScanFile, ScanReference } from '../datasets/scan-reference.ts';
import type { GatheredAcquisition, StagedFrame, TableRows } from '../results/acquisition-items.ts';
import * as schemas from './port-schemas.ts';

// The package exports this module as `ports`, so it also names the item type of each port.
export type {
  Dataset,
  DatasetEntry,
  Inspection,
  LabelSource,
  ScanFile,
  ScanReference,
} from '../datasets/scan-reference.ts';
export type { GatheredAcquisition, StagedFrame, TableRows };

export interface Crop {
  scan: Scan;
  rectangle: Rectangle;
}

export interface Scored {
  subject?: string;
  group?: string;
  scores: Scores;
  counts?: ProbabilityCounts;
  /** The data from which a picture of the result is drawn. */
  comparison?: Comparison;
}

export const scanFiles: Port<ScanFile, 'scan files'> = { name: 'scan files', schema: schemas.scanFile };
export const references: Port<ScanReference, 'scan references'> = {
  name: 'scan references',
  schema: schemas.reference,
};
export const inspections: Port<Inspection, 'inspections'> = { name: 'inspections', schema: schemas.object };
export const dataset: Port<Dataset, 'a data set'> = { name: 'a data set', single: true, schema: schemas.dataset };
export const scans: Port<Scan, 'scans'> = { name: 'scans', schema: schemas.scan };
export const crops: Port<Crop, 'crops'> = { name: 'crops', schema: schemas.crop };
export const patchSets: Port<Batch, 'patch sets'> = { name: 'patch sets', schema: schemas.batch };
export const batches: Port<Batch, 'batches'> = { name: 'batches', schema: schemas.batch };
export const predictions: Port<Prediction, 'predictions'> = { name: 'predictions', schema: schemas.prediction };
export const segmentations: Port<Segmentation, 'segmentations'> = {
  name: 'segmentations',
  schema: schemas.segmentation,
};
export const stagedFrames: Port<StagedFrame, 'staged frames'> = { name: 'staged frames', schema: schemas.stagedFrame };
export const acquisitions: Port<GatheredAcquisition, 'acquisitions'> = {
  name: 'acquisitions',
  schema: schemas.gathered,
};
export const tableRows: Port<TableRows, 'table rows'> = { name: 'table rows', schema: schemas.tableRows };
export const scores: Port<Scored, 'scores'> = {
  name: 'scores',
  schema: schemas.scores,
};
