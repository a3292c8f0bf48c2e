/** The values of the `reason_code` column. docs/measurements.md defines each one, and none may change its spelling. */
export const REASON_CODES = [
  'unreadable',
  'file_changed',
  'no_choroid',
  'rejected',
  'review_not_applied',
  'thickness_uncertain',
  'retina_uncertain',
  'cvi_uncertain',
  'ilm_unclear',
  'bm_unclear',
  'csi_unclear',
  'boundary_absent',
  'low_coverage',
  'vessels_unclear',
  'vessels_not_predicted',
  'vessels_unmarked',
  'no_scale',
  'no_fovea',
  'off_fovea',
  'width_out_of_frame',
  'eye_unknown',
  'orientation_unknown',
  'positions_unknown',
  'frames_failed',
] as const;

export type ReasonCode = (typeof REASON_CODES)[number];

/** Why a frame failed, or why some of its values are empty. `text` is a sentence for the `reason` column. */
export interface Reason {
  code: ReasonCode;
  text: string;
}

export const createReason = (code: ReasonCode, text: string): Reason => ({ code, text });

/** Returns a reason that lists `regions` after `introduction`, or undefined if there are none. */
export const explainRegions = (code: ReasonCode, introduction: string, regions: string[]): Reason | undefined =>
  regions.length > 0 ? createReason(code, `${introduction}: ${regions.join(', ')}.`) : undefined;
