import type { Rectangle } from '../../imaging/plane.ts';
import { mean } from '../../statistics/descriptive.ts';
import type { FrameMetadata } from '../frame-metadata.ts';
import type { Frame } from './measure-acquisition.ts';
import type { Profile, ThicknessMethod } from './profile.ts';
import type { ReasonCode } from './reasons.ts';

export interface MeasurementMethod {
  /** The measured width around the fovea, in micrometres. */
  width: number;
  thickness: ThicknessMethod;
  model?: string;
  /** Applies to plain pictures only. */
  crop?: Rectangle;
}

/** A downsampled thickness profile, for the report. */
export interface ProfileSummary {
  /** Means over equal bins of columns: in micrometres, or in rows if there is no scale. */
  thickness: (number | null)[];
  columns: number;
  /** The fraction of columns in which a boundary is withheld. */
  withheld: number;
}

export type FrameRecord = Pick<FrameMetadata, 'course' | 'offsetUm'> &
  Pick<Profile, 'fovea' | 'vesselsUnclear'> & { hasVessels?: boolean; sketch?: ProfileSummary };

/** A withheld value. `frame` is absent for one that only the acquisition has, such as an ETDRS field. */
export interface EstimateRecord {
  frame?: number;
  measurement: string;
  estimate: number;
  sd: number;
  reasonCode: ReasonCode;
}

/** Stored in the ledger beside an acquisition's rows, so its keys are fixed. Reports and reviews read it. */
export interface AcquisitionRecord {
  method: MeasurementMethod;
  facts: Omit<FrameMetadata, 'source' | 'frame' | 'acquiredAt'>;
  frames: FrameRecord[];
  hasMaps?: { cvi: boolean };
  estimates?: EstimateRecord[];
}

const SUMMARY_BIN_COUNT = 64;

export function summarizeProfile({ choroid, thicknessUm = choroid, withheld }: Profile): ProfileSummary {
  const columns = choroid.length;
  const getBinStart = (index: number) => Math.floor((index * columns) / SUMMARY_BIN_COUNT);
  const thickness = Array.from({ length: SUMMARY_BIN_COUNT }, (_, index) => {
    const value = mean([
      ...thicknessUm.subarray(getBinStart(index), Math.max(getBinStart(index + 1), getBinStart(index) + 1)),
    ]);
    return Number.isNaN(value) ? null : Math.round(value);
  });
  return { thickness, columns, withheld: Number(((withheld?.filter(Boolean).length ?? 0) / columns).toFixed(3)) };
}

/** Copies only the metadata that measuring needs, so the record has no name, date or extra manifest column. */
export function createRecord(frames: Frame[], method: MeasurementMethod): AcquisitionRecord {
  const { firstFrame, frameCount, pattern, eye, scale, scaleProblem, manifest } = frames[0]!.metadata;
  const manifestSubset = manifest && {
    file: '',
    line: 0,
    others: {},
    fovea: manifest.fovea,
    firstFrame: manifest.firstFrame,
  };
  return {
    method,
    facts: { firstFrame, frameCount, pattern, eye, scale, scaleProblem, manifest: manifestSubset },
    frames: frames.map(({ metadata: { course, offsetUm }, profile }) => ({
      course,
      offsetUm,
      ...(profile && {
        fovea: profile.fovea,
        vesselsUnclear: profile.vesselsUnclear,
        hasVessels: Boolean(profile.lumen),
        sketch: summarizeProfile(profile),
      }),
    })),
  };
}

export function getRecordedMetadata(
  { facts, frames }: AcquisitionRecord,
  source: string,
  index: number,
): FrameMetadata {
  const { course, offsetUm } = frames[index]!;
  return { ...facts, source, frame: facts.firstFrame + index, course, offsetUm };
}
