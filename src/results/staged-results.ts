// The steps of a run that pool threads execute. Each writes below `stagingPath`, from where ResultsWriter commits.
import type { FrameMetadata } from '../choroid/frame-metadata.ts';
import type { FrameEvidence } from '../choroid/frame-evidence.ts';
import { fuseEvidence } from '../choroid/fuse-evidence.ts';
import { measureFrame } from '../choroid/measure/measure-frame.ts';
import type { ThicknessMethod } from '../choroid/measure/profile.ts';
import type { MeasurementMethod } from '../choroid/measure/record.ts';
import type { Plane } from '../imaging/plane.ts';
import type { Outcome } from '../workers/task.ts';
import {
  createUnreadableReason,
  getFrameOutcome,
  type GatheredAcquisition,
  type GatheredFrame,
  type MeasuredFrame,
  type StagedFrame,
  type TableRows,
} from './acquisition-items.ts';
import { bufferImage, loadImage, releaseImage } from './buffered-image.ts';
import { readEvidence, syncEvidence, writeEvidence } from './evidence/evidence-files.ts';
import { renderMapFiles, renderProfileFile, renderSegmentationFiles, writeResultFiles } from './result-files.ts';
import { createAcquisitionRows, createFailedCells } from './tables/acquisition-rows.ts';
import { describeFile } from './tables/result-columns.ts';

/** Stores a frame's evidence, and buffers its source picture until the rest of the acquisition has been segmented. */
export function stageFrame(
  stagingPath: string,
  metadata: FrameMetadata,
  evidence: FrameEvidence,
  image: Plane,
): StagedFrame {
  writeEvidence(stagingPath, metadata, evidence);
  return { image: bufferImage(image, metadata.frameCount, stagingPath) };
}

/** Fuses and measures one frame, and writes its files. The evidence of the whole acquisition is on disk by now. */
export async function writeFrameResults(
  stagingPath: string,
  { metadata, image: bufferedImage, problem }: GatheredFrame,
  method: ThicknessMethod,
): Promise<MeasuredFrame> {
  if (!bufferedImage) return { metadata, problem: createUnreadableReason(problem) };
  const image = loadImage(bufferedImage);
  const fused = fuseEvidence({ evidence: readEvidence(stagingPath, metadata) });
  const measurement = measureFrame(image, fused, method, metadata.scale);
  const { labels, profile } = measurement;
  const files = await renderSegmentationFiles(image, fused.boundaries, labels);
  await Promise.all([
    writeResultFiles(stagingPath, metadata, [...files, renderProfileFile(profile, metadata.scale)]),
    syncEvidence(stagingPath, metadata),
  ]);
  releaseImage(bufferedImage);
  return { metadata, ...getFrameOutcome(measurement) };
}

/** Replaces each frame of `acquisition` with the outcome of `writeFrameResults` for it. */
export function mergeMeasuredFrames(
  acquisition: GatheredAcquisition,
  outcomes: Outcome<MeasuredFrame>[],
): GatheredAcquisition<MeasuredFrame> {
  const frames = outcomes.map((outcome, index) =>
    'value' in outcome
      ? outcome.value
      : { metadata: acquisition.frames[index]!.metadata, problem: createUnreadableReason(outcome.failure.message) },
  );
  const hasTransientFailure = outcomes.some((outcome) => 'failure' in outcome && !outcome.failure.isPermanent);
  return { ...acquisition, frames, isRetryable: acquisition.isRetryable || hasTransientFailure };
}

/** Measures an acquisition from the profiles of its frames, writes its maps, and returns its rows. */
export async function writeAcquisitionResults(
  stagingPath: string,
  { file, frames, problem, skipped, isRetryable }: GatheredAcquisition<MeasuredFrame>,
  method: MeasurementMethod,
  includeTime: boolean,
): Promise<TableRows> {
  const { source } = file;
  if (skipped) return { source, skipped: problem, frames: [] };
  const description = describeFile(file, includeTime);
  if (!frames[0]) {
    const row = { ...description, ...createFailedCells(createUnreadableReason(problem)) };
    return { source, frames: [{ ...row, frame: 0 }], acquisition: row, isRetryable };
  }
  const { maps, ...rows } = createAcquisitionRows(frames, description, method);
  if (maps) await writeResultFiles(stagingPath, frames[0].metadata, await renderMapFiles(maps));
  return { source, ...rows, isRetryable };
}
