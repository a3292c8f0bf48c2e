// The items between the stages write-scan, gather, measure and write-tables.
import type { FileMetadata, FrameMetadata } from '../choroid/frame-metadata.ts';
import type { Frame } from '../choroid/measure/measure-acquisition.ts';
import type { FrameMeasurement } from '../choroid/measure/measure-frame.ts';
import type { Profile } from '../choroid/measure/profile.ts';
import { createReason, type Reason } from '../choroid/measure/reasons.ts';
import type { AcquisitionRecord } from '../choroid/measure/record.ts';
import type { Row } from '../formats/csv.ts';
import type { BufferedImage } from './buffered-image.ts';

/** A frame whose evidence file has been written, and which has yet to be measured. */
export interface StagedFrame {
  image: BufferedImage;
}

/** A frame that failed has a `problem` and no `image`. */
export interface GatheredFrame extends Partial<StagedFrame> {
  metadata: FrameMetadata;
  problem?: string;
}

/** A frame that failed has a `problem` and no `profile`. */
export interface MeasuredFrame extends Frame {
  problem?: Reason;
  /** The profile of a frame that was segmented and failed. Its values are only estimates. */
  failedProfile?: Profile;
}

export type FrameOutcome = Omit<MeasuredFrame, 'metadata'>;

export const getFrameOutcome = ({ profile, problem }: FrameMeasurement): FrameOutcome =>
  problem ? { problem, failedProfile: profile } : { profile };

/** The problem of a file or frame that failed before it had a segmentation. */
export const createUnreadableReason = (message = ''): Reason => createReason('unreadable', message);

/** The frames of one acquisition. A file that failed or was skipped as a whole has a `problem` and no frames. */
export interface GatheredAcquisition<FrameType = GatheredFrame> {
  file: FileMetadata;
  frames: FrameType[];
  problem?: string;
  skipped?: boolean;
  /** Some failure was not permanent, so a later run should process the file again. */
  isRetryable?: boolean;
}

/** The rows of one acquisition. `skipped` is the reason why its file was skipped. */
export interface TableRows {
  source: string;
  skipped?: string;
  frames: Row[];
  acquisition?: Row;
  record?: AcquisitionRecord;
  isRetryable?: boolean;
}
