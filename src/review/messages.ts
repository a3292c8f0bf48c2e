// The messages between the review page and its server.
import type { Correction } from '../choroid/correction.ts';
import type { FrameSummary } from '../report/contents.ts';

export interface SaveResponse {
  /** The revision of the frame's correction, or 0 if it has none. */
  revision: number;
  /** Every frame of the file, since a correction to one can change the values of others. */
  lines: FrameSummary[];
  /** The reason why the tables are behind the corrections, if they are. */
  warning?: string;
}

export interface OpenFrameResponse extends SaveResponse {
  correction: Correction;
  /** The frame's values without any correction. */
  automatic: FrameSummary['row'];
}

export interface SaveRequest {
  /** The revision that the page loaded. Nothing is saved if the stored revision differs. */
  revision: number;
  /** Omitted to restore the automatic result. */
  correction?: Correction;
}
