import type { Point } from '../../formats/scans/acquisition.ts';
import type { FrameMetadata } from '../frame-metadata.ts';
import { findNearestColumn, createEnFaceLayout, getTrackPoint, type EnFaceLayout } from './en-face.ts';
import { measureEtdrsFields } from './etdrs.ts';
import { findPit } from './fovea.ts';
import { measureAroundFovea, measureWholeScan } from './line-values.ts';
import { drawMaps, type Maps } from './maps.ts';
import { mergeMeasured, type Measured } from './measurement.ts';
import { getSdLimits, type Profile } from './profile.ts';
import { createReason } from './reasons.ts';
import { measureSectors } from './sectors.ts';

/** A frame without a profile has failed. */
export interface Frame {
  metadata: FrameMetadata;
  profile?: Profile;
}

/** `index` is the frame's index within the acquisition. */
export interface Fovea {
  index: number;
  column: number;
  source: 'reviewer' | 'manifest' | 'network' | 'retina';
}

export interface MeasuredAcquisition extends Measured {
  frames: (Measured & { foveaColumn?: number })[];
  fovea?: Fovea;
  maps?: Maps;
}

/** A line of a radial set within this distance of the fovea is measured as a foveal scan. */
const MAX_FOVEA_DISTANCE_UM = 150;
const FOVEA_HINT = 'Give it in a manifest.';
export const OFF_FOVEA = createReason('off_fovea', 'This frame does not pass through the fovea.');

/** Returns the fovea, or the reason why none was found. */
function locateFovea(frames: Frame[]): Fovea | string {
  const { manifest, firstFrame, scale } = frames[0]!.metadata;
  const manifestFovea = manifest?.fovea;
  if (manifestFovea && manifestFovea.frame === undefined && frames.length > 1)
    return 'The manifest gives a fovea column but no fovea_frame.';
  const index = (manifestFovea?.frame ?? firstFrame) - firstFrame;
  if (manifestFovea && (frames.length > 1 || index === 0)) {
    const isInside = manifestFovea.column <= (frames[index]?.profile?.choroid.length ?? 0) - 1;
    return isInside
      ? { index, column: manifestFovea.column, source: 'manifest' }
      : "The manifest's fovea is outside the scan, or in a frame that failed.";
  }

  const pits = frames.flatMap(({ profile }, frameIndex) =>
    [profile && findPit(profile, scale)].flatMap((pit) => (pit ? [{ ...pit, index: frameIndex }] : [])),
  );
  const getPitDepth = (frameIndex: number) => pits.find((pit) => pit.index === frameIndex)?.depth ?? 0;
  // The network marks every frame near the fovea. Choose the one with the deepest pit, then the greatest weight.
  const marks = frames.flatMap(({ profile }, frameIndex) =>
    profile?.fovea ? [{ ...profile.fovea, index: frameIndex }] : [],
  );
  const [mark] = marks.toSorted((a, b) => getPitDepth(b.index) - getPitDepth(a.index) || b.weight - a.weight);
  if (mark) return { index: mark.index, column: mark.column, source: 'network' };
  if (!frames.some(({ profile }) => profile?.retina.some(Number.isFinite)))
    return `Without an ILM the fovea cannot be found. ${FOVEA_HINT}`;
  const deepest = pits.toSorted((a, b) => b.depth - a.depth)[0];
  return deepest
    ? { index: deepest.index, column: deepest.column, source: 'retina' }
    : `No clear foveal pit was found. ${FOVEA_HINT}`;
}

/** The fovea's column in each frame that passes through it. */
function getFoveaColumns(frames: Frame[], fovea: Fovea, layout?: EnFaceLayout): (number | undefined)[] {
  return frames.map(({ metadata }, index) => {
    if (index === fovea.index) return fovea.column;
    if (metadata.pattern !== 'radial' || !layout) return undefined;
    const point = getTrackPoint(layout.tracks[fovea.index]!, fovea.column);
    const column = findNearestColumn(layout.tracks[index]!, point);
    const nearest = getTrackPoint(layout.tracks[index]!, column);
    return Math.hypot(nearest[0] - point[0], nearest[1] - point[1]) <= MAX_FOVEA_DISTANCE_UM ? column : undefined;
  });
}

/** Measures each frame, and the line, circle, radial set or volume that they form. At least one needs a profile. */
export function measureAcquisition(frames: Frame[], widthUm: number, reviewerFovea?: Fovea): MeasuredAcquisition {
  const { pattern, scale, scaleProblem = 'The scale is unknown.', eye } = frames[0]!.metadata;
  const profiles = frames.map(({ profile }) => profile);
  const scaleReason =
    !scale &&
    createReason('no_scale', `${scaleProblem} Give --scale X,Y in micrometres for each pixel, or a manifest.`);
  const measureWithoutFovea = (profile?: Profile) => mergeMeasured(profile && measureWholeScan(profile), scaleReason);
  if (pattern === 'circle') {
    const profile = profiles[0]!;
    const measured = mergeMeasured(measureWithoutFovea(profile), profile.thicknessUm && measureSectors(profile, eye));
    return { ...measured, frames: [measureWithoutFovea(profile)] };
  }

  const widths = new Set(profiles.flatMap((profile) => profile?.choroid.length ?? []));
  const layout =
    scale && widths.size === 1
      ? createEnFaceLayout(
          frames.map(({ metadata }) => metadata),
          [...widths][0]!,
          scale,
        )
      : undefined;
  const foveaOrReason = reviewerFovea ?? locateFovea(frames);
  const [fovea, foveaReason] =
    typeof foveaOrReason === 'string'
      ? [undefined, createReason('no_fovea', foveaOrReason)]
      : [foveaOrReason, undefined];
  const columns = fovea ? getFoveaColumns(frames, fovea, layout) : [];
  const foveal = profiles.map((profile, index) => {
    const column = columns[index];
    return profile && column !== undefined
      ? measureAroundFovea(profile, column, scale, widthUm)
      : (foveaReason ?? OFF_FOVEA);
  });
  const measuredFrames = profiles.map((profile, index) => ({
    ...mergeMeasured(measureWithoutFovea(profile), foveal[index]),
    foveaColumn: columns[index],
  }));
  if (pattern === 'line') return { ...measuredFrames[0]!, frames: measuredFrames, fovea };

  const centre: Point | undefined = layout && fovea && getTrackPoint(layout.tracks[fovea.index]!, fovea.column);
  const maps = layout && drawMaps(layout, profiles, scale!.y, centre);
  const failedCount = profiles.filter((profile) => !profile).length;
  const acquisition = mergeMeasured(
    scaleReason,
    foveaReason,
    fovea && foveal[fovea.index],
    maps?.fovea && measureEtdrsFields(maps, maps.fovea, getSdLimits(...profiles), eye),
    scale &&
      !maps &&
      createReason(
        'positions_unknown',
        "The frames' places are unknown, so there are no maps. Give spacing_um in a manifest.",
      ),
    failedCount > 0 && createReason('frames_failed', `${failedCount} of ${frames.length} frames failed.`),
  );
  return { ...acquisition, frames: measuredFrames, fovea, maps };
}
