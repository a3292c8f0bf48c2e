import type { Scale } from '../../formats/scale.ts';
import type { Plane } from '../../imaging/plane.ts';
import { hasChoroid } from '../frame-evidence.ts';
import type { FusedFrame } from '../fuse-evidence.ts';
import { createLabelMap } from '../label-map.ts';
import { measureProfile, type Profile, type ThicknessMethod } from './profile.ts';
import { createReason, type Reason } from './reasons.ts';

export interface FrameMeasurement {
  labels: Plane;
  profile: Profile;
  /** Set if the frame has failed. Its files are still written, but its profile may enter only estimates.csv. */
  problem?: Reason;
}

function findProblem({ boundaries, isCorrected }: FusedFrame): Reason | undefined {
  if (hasChoroid(boundaries)) return undefined;
  const hasBm = boundaries.bm.some(Number.isFinite);
  const text = hasBm ? 'No choroid was found whose CSI is clear and in the frame.' : 'No choroid was found.';
  return createReason(hasBm ? 'csi_unclear' : 'no_choroid', isCorrected ? 'No column has both BM and the CSI.' : text);
}

/** The only step of measuring that needs the frame's pixels. `image` is the whole source picture. */
export function measureFrame(
  image: Plane,
  fused: FusedFrame,
  method: ThicknessMethod,
  scale?: Scale,
): FrameMeasurement {
  const labels = createLabelMap(fused);
  return { labels, profile: measureProfile(image, labels, fused, method, scale), problem: findProblem(fused) };
}
