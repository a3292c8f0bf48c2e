// The data of a report. It is embedded in the HTML as JSON, and page/ renders it.
import type { ProfileSummary } from '../choroid/measure/record.ts';
import type { Row } from '../formats/csv.ts';

/** One B-scan, or one file that could not be read. */
export interface FrameSummary {
  source: string;
  frame: number;
  /** The number of frames in its file. */
  frameCount: number;
  /** Frames with higher values are listed first for review. */
  reviewPriority: number;
  /** Some columns of measurements.csv. */
  row: Row;
  /** The text between the frame index and `overlay.jpg` in the overlay's file name. Undefined without an overlay. */
  overlayInfix?: string;
  sketch?: ProfileSummary;
  /** The index of its volume or radial set in the report's `maps`. */
  mapIndex?: number;
}

export interface MapSummary {
  /** Paths relative to the output directory. */
  pictures: string[];
  /** The ETDRS columns of acquisitions.csv. */
  row: Row;
}

export interface Chart {
  kind: 'lines' | 'steps' | 'points' | 'agreement';
  title: string;
  x: string;
  y: string;
  logX?: boolean;
  /** Both axes run from 0 to 1. */
  hasUnitAxes?: boolean;
  /** For `agreement`, x is the mean of two measurements and y their difference. */
  points: { x: number; y: number; series?: string; name?: string }[];
}

export interface Section {
  title: string;
  note?: string;
  table?: { columns: string[]; rows: Row[] };
  charts?: Chart[];
  /** `file` is relative to the output directory. */
  pictures?: { file: string; caption: string }[];
}

export interface Report {
  title: string;
  summary: string;
  /** The run is in progress, so the page reloads itself. */
  isLive?: boolean;
  scans?: { frames: FrameSummary[]; maps: MapSummary[] };
  sections: Section[];
}
