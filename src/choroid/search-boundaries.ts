import { detectSobelEdges } from '../imaging/edges.ts';
import { cropPlane, type Plane } from '../imaging/plane.ts';
import { searchBoundaryGraph } from './graph-search.ts';
import { getProbabilityMaps } from './probability-maps.ts';
import type { Boundaries, Prediction } from './scan.ts';
import { mapBoundariesToReadGrid } from './transforms.ts';

function getEdgeMaps(prediction: Prediction): Partial<Record<keyof Boundaries, Plane>> {
  const { retina, choroid } = getProbabilityMaps(prediction);
  return (
    prediction.edges ?? {
      ilm: retina && detectSobelEdges(retina, 1),
      bm: choroid && detectSobelEdges(choroid, 1),
      csi: choroid && detectSobelEdges(choroid, -1),
    }
  );
}

/** Finds each boundary independently by Kugelman's graph search, across all predicted columns, on the read grid. */
export function searchBoundaries(prediction: Prediction, maxStep: number): Boundaries {
  const findBoundary = (map?: Plane) => {
    if (!map) return undefined;
    const [left, right] = prediction.columns ?? [0, map.width];
    const rows = new Float64Array(map.width).fill(NaN);
    const region =
      right - left === map.width ? map : cropPlane(map, { left, top: 0, width: right - left, height: map.height });
    // An all-zero map has a shortest path too, but that path is not a boundary.
    if (region.pixels.some((value) => value > 0)) rows.set(searchBoundaryGraph(region, maxStep).rows, left);
    return rows;
  };
  const { ilm, bm, csi } = getEdgeMaps(prediction);
  return mapBoundariesToReadGrid({ ilm: findBoundary(ilm), bm: findBoundary(bm), csi: findBoundary(csi) }, prediction);
}
