import { applyBoxBlur, detectSobelEdges } from '../imaging/edges.ts';
import { createPlane, type Plane } from '../imaging/plane.ts';
import { searchBoundaryGraph } from './graph-search.ts';
import { getScanGrid, type Boundaries, type Scan } from './scan.ts';
import { mapBoundariesToReadGrid } from './transforms.ts';

/** The row counts below are for a scan of this height, and scale in proportion to the height. */
const REFERENCE_HEIGHT = 496;
const MIN_RETINA_ROWS = 20;
const MAX_RPE_ROWS = 12;
const MIN_CHOROID_ROWS = 10;
const MAX_CHOROID_ROWS = 130;

/** Zeroes `map` outside a band of row offsets from `path`, and raises it inside, so that the search stays in the band. */
function restrictToBand(map: Plane, path: Int32Array, startOffset: number, endOffset: number): Plane {
  const result = createPlane(map);
  path.forEach((row, x) => {
    for (let y = Math.max(0, row + startOffset); y < Math.min(map.height, row + endOffset); y++) {
      result.pixels[y * map.width + x] = Math.min(255, 64 + 2 * map.pixels[y * map.width + x]!);
    }
  });
  return result;
}

/**
 * Finds boundaries without a network. The brightest path is the RPE. BM is the strongest negative gradient just below
 * it, the ILM the strongest positive gradient well above it, and the CSI the strongest positive gradient below BM.
 */
export function findBaselineBoundaries(scan: Scan, maxStep: number): Boundaries {
  const { image } = scan;
  const scaleRows = (rowCount: number) => Math.round((rowCount * image.height) / REFERENCE_HEIGHT);
  const blurImage = (radius: number) => applyBoxBlur(image, scaleRows(radius), scaleRows(radius));
  const findPath = (map: Plane) => searchBoundaryGraph(map, maxStep).rows;
  const [fine, coarse] = [blurImage(1), blurImage(3)];
  const rpe = findPath(fine);
  const bm = findPath(restrictToBand(detectSobelEdges(fine, -1), rpe, 0, scaleRows(MAX_RPE_ROWS)));
  const ilm = findPath(restrictToBand(detectSobelEdges(fine, 1), rpe, -image.height, -scaleRows(MIN_RETINA_ROWS)));
  const csi = findPath(
    restrictToBand(detectSobelEdges(coarse, 1), bm, scaleRows(MIN_CHOROID_ROWS), scaleRows(MAX_CHOROID_ROWS)),
  );
  return mapBoundariesToReadGrid(
    { ilm: Float64Array.from(ilm), bm: Float64Array.from(bm), csi: Float64Array.from(csi) },
    getScanGrid(scan),
  );
}
