import type { ManifestRow } from '../formats/manifest.ts';
import { describeImplausibleScale, isPlausibleScale, type Scale } from '../formats/scale.ts';
import type { Acquisition, ScanPath, Eye, FramePosition, Point } from '../formats/scans/acquisition.ts';

export type Pattern = 'line' | 'circle' | 'radial' | 'volume';

/** The metadata that is available before a file is opened. */
export interface FileMetadata {
  /** The path relative to the input directory. */
  source: string;
  manifest?: ManifestRow;
}

/** The metadata of a B-scan. It stays attached to the item in every stage, also after a failure. */
export interface FrameMetadata extends FileMetadata, FramePosition {
  /** The frame's index in its file. */
  frame: number;
  /** The frame's acquisition consists of `frameCount` consecutive frames, starting at index `firstFrame`. */
  firstFrame: number;
  frameCount: number;
  pattern: Pattern;
  eye?: Eye;
  scale?: Scale;
  scaleSource?: 'manifest' | 'header' | 'option';
  /** Why the header's scale was not used. */
  scaleProblem?: string;
  acquiredAt?: string;
}

type Line = Extract<ScanPath, { kind: 'line' }>;

export const getMidpoint = ({ start, end }: Line): Point => [(start[0] + end[0]) / 2, (start[1] + end[1]) / 2];
export const getAngle = ({ start, end }: Line): number => Math.atan2(end[1] - start[1], end[0] - start[0]);
const getLength = ({ start, end }: Line) => Math.hypot(end[0] - start[0], end[1] - start[1]);

const ANGLE_TOLERANCE = 0.02;

/** Returns undefined if the frames form no pattern, as repeats of one line do. They are then measured separately. */
function detectPattern(positions: FramePosition[]): Pattern | undefined {
  const lines = positions.flatMap(({ course }) => (course?.kind === 'line' ? [course] : []));

  if (positions.every(({ course }) => !course)) return 'volume';
  if (lines.length < positions.length) return undefined;
  const [first] = lines as [Line];
  const isParallel = lines.every((line) => Math.cos(getAngle(line) - getAngle(first)) > Math.cos(ANGLE_TOLERANCE));
  const distances = lines.map((line) =>
    Math.hypot(...getMidpoint(line).map((value, axis) => value - getMidpoint(first)[axis]!)),
  );
  if (isParallel) return distances.some((distance) => distance > 0.5) ? 'volume' : undefined;
  return distances.every((distance) => distance < 0.02 * getLength(first)) ? 'radial' : undefined;
}

function chooseScale(
  header: Scale | undefined,
  manifest: Scale | undefined,
  option: Scale | undefined,
): Pick<FrameMetadata, 'scale' | 'scaleSource' | 'scaleProblem'> {
  if (manifest) return { scale: manifest, scaleSource: 'manifest' };
  if (header && isPlausibleScale(header)) return { scale: header, scaleSource: 'header' };
  return option
    ? { scale: option, scaleSource: 'option' }
    : { scaleProblem: header && `The header's ${describeImplausibleScale(header)}.` };
}

/** Merges the manifest, the file header and the command line, in descending order of precedence. */
export function describeFrames(
  file: FileMetadata,
  acquisition: Acquisition,
  firstFrame: number,
  scaleOption?: Scale,
): FrameMetadata[] {
  const { manifest } = file;
  const { framePositions: positions, acquiredAt } = acquisition;
  const multiFramePattern = manifest?.pattern ? manifest.pattern === 'volume' && 'volume' : detectPattern(positions);
  const sharedPattern = positions.length > 1 && multiFramePattern;
  const scale = chooseScale(acquisition.scale, manifest?.scale, scaleOption);
  // An implausible header scale also invalidates the header's frame offsets. An overridden scale rescales them.
  const scaleCorrection =
    acquisition.scale && isPlausibleScale(acquisition.scale) ? scale.scale!.x / acquisition.scale.x : undefined;

  return positions.map(({ course, offsetUm }, index) => ({
    ...file,
    ...scale,
    frame: firstFrame + index,
    firstFrame: sharedPattern ? firstFrame : firstFrame + index,
    frameCount: sharedPattern ? positions.length : 1,
    pattern: sharedPattern || (manifest?.pattern === 'circle' || course?.kind === 'circle' ? 'circle' : 'line'),
    eye: manifest?.eye ?? acquisition.eye,
    acquiredAt,
    course: manifest?.spacingUm || scaleCorrection === undefined ? undefined : course,
    offsetUm: manifest?.spacingUm
      ? index * manifest.spacingUm
      : offsetUm === undefined || scaleCorrection === undefined
        ? undefined
        : offsetUm * scaleCorrection,
  }));
}
