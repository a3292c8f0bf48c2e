import {
  applyEdits,
  createForEachBoundary,
  forEachChoroidPixel,
  parseSeries,
  TISSUE,
  type Correction,
  type EditedSegmentation,
  type SerializedSegmentation,
} from './correction.ts';
import type { FrameEvidence } from './frame-evidence.ts';
import { BOUNDARY_NAMES, WITHHELD, type Uncertainty } from './scan.ts';

/** The sources of evidence for one frame. A correction holds its own snapshot of the model's result. */
export type EvidenceSources = { evidence: FrameEvidence } | { correction: Correction };

/** A frame's final segmentation. Its measurements and output files all derive from it. */
export interface FusedFrame extends FrameEvidence {
  isCorrected: boolean;
  /** Row-major, and 0 where `vessels` is unknown, as in choroid that a reviewer added. Absent if all of it is known. */
  knownVessels?: Uint8Array;
  /** For each column, a union of EDITED flags, which replace the model's errors by a reviewer's. Absent if all are 0. */
  edited?: Uint8Array;
}

/** A drawn boundary replaces its estimate. One that an edit erased or crossed has none. */
function editUncertainty(
  { estimates, sd, vesselErrorRates }: NonNullable<SerializedSegmentation['uncertainty']>,
  { boundaries, edited, erased }: EditedSegmentation,
): Uncertainty {
  const editedEstimates = createForEachBoundary((name) =>
    boundaries[name].map((row, x) => {
      if (!Number.isNaN(row) || erased[x]! & WITHHELD[name]) return row;
      const estimate = estimates[name][x] ?? NaN;
      const isCrossed = BOUNDARY_NAMES.some((other, otherIndex) => {
        const side = BOUNDARY_NAMES.indexOf(name) - otherIndex;
        return edited[x]! & WITHHELD[other] && side * (estimate - boundaries[other][x]!) <= 0;
      });
      return isCrossed ? NaN : estimate;
    }),
  );
  return {
    estimates: editedEstimates,
    sd: createForEachBoundary((name) => parseSeries(sd[name])),
    vesselErrorRates: vesselErrorRates && parseSeries(vesselErrorRates),
  };
}

function applyCorrection(correction: Correction): FusedFrame {
  const result = applyEdits(correction);
  const { width, height, span, boundaries, withheld, tissue, edited } = result;
  const { vesselsUnclear, fovea, qualityControl } = correction.automatic;
  const uncertainty = correction.automatic.uncertainty && editUncertainty(correction.automatic.uncertainty, result);
  const pixels = new Uint8Array(width * height);
  let knownCount = 0;
  forEachChoroidPixel({ width, boundaries: uncertainty?.estimates ?? boundaries }, (index) => {
    if (tissue[index] !== TISSUE.unknown) knownCount++;
    if (tissue[index] === TISSUE.vessel) pixels[index] = 255;
  });
  return {
    width,
    height,
    span,
    boundaries,
    withheld,
    vessels: knownCount > 0 ? { width, height, pixels } : undefined,
    knownVessels: tissue,
    vesselsUnclear,
    fovea,
    uncertainty,
    qualityControl,
    edited: edited.some(Boolean) ? edited : undefined,
    isCorrected: true,
  };
}

/** Combines the evidence for a frame into its final segmentation, for a run and for a review alike. */
export function fuseEvidence(sources: EvidenceSources): FusedFrame {
  return 'correction' in sources ? applyCorrection(sources.correction) : { ...sources.evidence, isCorrected: false };
}
