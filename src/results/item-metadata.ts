import type { FileMetadata, FrameMetadata } from '../choroid/frame-metadata.ts';
import type { ItemHeader, ItemMetadata } from '../workers/task.ts';

declare module '../workers/task.ts' {
  /** A source of scan files sets the members of FileMetadata, and the `frames` stage adds the rest. */
  interface ItemMetadata extends Partial<FrameMetadata> {
    /** No later item belongs to the same input file. */
    isLastInFile?: boolean;
  }
}

export const isFrameMetadata = (metadata?: ItemMetadata): metadata is FrameMetadata => metadata?.frame !== undefined;

export const getFileMetadata = ({ key, metadata }: Pick<ItemHeader, 'key' | 'metadata'>): FileMetadata => ({
  source: metadata?.source ?? key,
  manifest: metadata?.manifest,
});

/** A scan that did not pass through the `frames` stage is treated as a single line scan without a scale. */
export const getFrameMetadata = ({ key, metadata }: ItemHeader): FrameMetadata =>
  isFrameMetadata(metadata) ? metadata : { source: key, frame: 0, firstFrame: 0, frameCount: 1, pattern: 'line' };
