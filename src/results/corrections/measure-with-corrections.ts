import { LRUCache } from 'lru-cache';
import { getReviewStatus, type Correction } from '../../choroid/correction.ts';
import { fuseEvidence } from '../../choroid/fuse-evidence.ts';
import type { Maps } from '../../choroid/measure/maps.ts';
import type { Fovea } from '../../choroid/measure/measure-acquisition.ts';
import { measureFrame } from '../../choroid/measure/measure-frame.ts';
import { createReason, type ReasonCode } from '../../choroid/measure/reasons.ts';
import { getRecordedMetadata, type AcquisitionRecord } from '../../choroid/measure/record.ts';
import type { Row } from '../../formats/csv.ts';
import { getFrameOutcome, type FrameOutcome } from '../acquisition-items.ts';
import type { ResultRows } from '../ledger/ledger.ts';
import { findEarlierReviews } from '../ledger/review-origins.ts';
import type { StoredScan } from '../stored-scan.ts';
import { createAcquisitionRows } from '../tables/acquisition-rows.ts';
import { pickDescription } from '../tables/result-columns.ts';
import type { CorrectionFiles } from './correction-files.ts';

/** A correction without its snapshot of the automatic result. */
type Review = Omit<Correction, 'automatic'>;

interface ReviewedFrame extends FrameOutcome {
  review?: Review;
}

/** With this cache, an edit to one frame of a volume does not read and measure the other frames again. */
const frameCache = new LRUCache<string, ReviewedFrame>({ max: 512 });

/** Rows of release 0.1.0 have no `reason_code`, so it is derived from that release's sentences. */
function getFailureCode({ reason, reason_code: code }: Row): ReasonCode {
  if (code) return code as ReasonCode;
  if (reason === 'No choroid was found.') return 'no_choroid';
  return String(reason).startsWith('No choroid was found whose') ? 'csi_unclear' : 'unreadable';
}

async function measureReviewedFrame(
  scan: StoredScan,
  { method, facts: { scale } }: AcquisitionRecord,
  frame: number,
  correction?: Correction,
): Promise<ReviewedFrame> {
  const review = correction && { edits: correction.edits, verdict: correction.verdict };
  if (correction?.verdict === 'rejected') return { review, problem: createReason('rejected', 'Rejected in review.') };
  const row = scan.entry.rows.measurements![frame]!;
  // A failed frame with `quality_control` has evidence, and is measured again for its estimates.
  if (!correction && row.status === 'failed' && !row.quality_control)
    return { problem: createReason(getFailureCode(row), String(row.reason)) };
  const fused = fuseEvidence(correction ? { correction } : { evidence: await scan.readEvidence(frame) });
  return { review, ...getFrameOutcome(measureFrame(await scan.readImage(frame), fused, method.thickness, scale)) };
}

const listEffectiveEdits = (review?: Review) => (review && review.verdict !== 'rejected' ? review.edits : []);

function findReviewerFovea(reviews: (Review | undefined)[]): Fovea | undefined {
  const edits = reviews.flatMap((review, index) =>
    listEffectiveEdits(review).flatMap((edit) => (edit.kind === 'fovea' ? [{ ...edit, index }] : [])),
  );
  const latest = edits.toSorted((a, b) => a.time - b.time).at(-1);
  return latest && { index: latest.index, column: latest.column, source: 'reviewer' };
}

/** Returns the cells that record what a reviewer did to these frames. */
function createReviewCells(reviews: (Review | undefined)[]): Row {
  const statuses = new Set(reviews.map((review) => review && getReviewStatus(review)));
  const isChanged = statuses.has('corrected') || statuses.has('rejected');
  const isPainted = reviews
    .flatMap(listEffectiveEdits)
    .some((edit) => 'radius' in edit || edit.kind === 'rest-is-stroma');
  return {
    review: statuses.size === 1 ? [...statuses][0] : isChanged ? 'corrected' : 'partly accepted',
    ...(isPainted && { cvi_method: 'reviewer' }),
  };
}

async function measureReviewedAcquisition(scan: StoredScan, record: AcquisitionRecord, corrections: CorrectionFiles) {
  const { source, content, recipe, rows } = scan.entry;
  const frames = [];
  for (const index of record.frames.keys()) {
    const metadata = getRecordedMetadata(record, source, index);
    const { frame } = metadata;
    const cacheKey = [content, recipe, frame, corrections.getRevision(content, frame)].join();
    const reviewedFrame =
      frameCache.get(cacheKey) ??
      (await measureReviewedFrame(scan, record, frame, await corrections.read(content, frame)));
    frameCache.set(cacheKey, reviewedFrame);
    frames.push({ metadata, ...reviewedFrame });
  }
  const reviews = frames.map(({ review }) => review);
  const description = pickDescription(rows.measurements![record.facts.firstFrame]!);
  const earlierReviews = await findEarlierReviews(corrections, content, record);
  const fovea = findReviewerFovea(reviews) ?? earlierReviews.fovea;
  const measured = earlierReviews.assignModels(createAcquisitionRows(frames, description, record.method, fovea));
  return {
    ...measured,
    frames: measured.frames.map((row, index) => ({ ...row, ...createReviewCells([reviews[index]]) })),
    acquisition: { ...measured.acquisition, ...createReviewCells(reviews) },
  };
}

/** Returns a file's rows with its corrections applied, and the maps of each corrected acquisition by its first frame. */
export async function measureWithCorrections(
  scan: StoredScan,
  corrections: CorrectionFiles,
): Promise<{ reviewed: ResultRows; mapsByFrame: Map<number, Maps> }> {
  const { content, rows } = scan.entry;
  const [measurements, acquisitions] = [[...rows.measurements!], [...rows.acquisitions!]];
  const records = [...(scan.entry.records ?? [])];
  const mapsByFrame = new Map<number, Maps>();
  for (const [index, record] of records.entries()) {
    const { firstFrame } = record.facts;
    if (!record.frames.some((_, offset) => corrections.getRevision(content, firstFrame + offset))) continue;
    const measured = await measureReviewedAcquisition(scan, record, corrections);
    measurements.splice(firstFrame, record.frames.length, ...measured.frames);
    acquisitions[acquisitions.findIndex((row) => row.first_frame === firstFrame)] = measured.acquisition;
    records[index] = measured.record;
    if (measured.maps) mapsByFrame.set(firstFrame, measured.maps);
  }
  return { reviewed: { rows: { measurements, acquisitions }, records }, mapsByFrame };
}
