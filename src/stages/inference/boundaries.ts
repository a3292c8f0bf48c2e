import { z } from 'zod';
import { DEFAULT_COSTS } from '../../choroid/find-boundaries.ts';
import { findFoveaMark } from '../../choroid/fovea-mark.ts';
import { TARGETS } from '../../choroid/labels.ts';
import { getProbabilityMaps } from '../../choroid/probability-maps.ts';
import { searchBoundaries } from '../../choroid/search-boundaries.ts';
import { segmentLayers, type Layers } from '../../choroid/segment-layers.ts';
import { mapToReadGrid } from '../../choroid/transforms.ts';
import { defineMap } from '../../graphs/stage.ts';
import type { Plane } from '../../imaging/plane.ts';
import { predictions, segmentations } from '../ports.ts';
import { maxStepOption } from '../options/max-step.ts';

export default defineMap({
  summary: 'Finds the ILM, BM and CSI by shortest path, on the grid of the original image.',
  options: z.strictObject({
    method: z
      .enum(['layers', 'graph-search'])
      .default('layers')
      .describe("layers allows any slope and gaps. graph-search is Kugelman's, which a patch classifier always gets."),
    stepCost: z
      .number()
      .min(0)
      .default(DEFAULT_COSTS.stepCost)
      .describe('For layers: the cost of one row of slope, in misplaced pixels. Higher is smoother.'),
    gapCost: z
      .number()
      .min(0)
      .default(DEFAULT_COSTS.gapCost)
      .describe('For layers: the cost of a boundary ending or starting. Higher drops more fragments.'),
    withhold: z
      .boolean()
      .default(true)
      .describe('For layers: omit the boundaries and vessels that fail quality control.'),
    maxStep: maxStepOption,
  }),
  input: predictions,
  output: segmentations,

  run(prediction, { method, maxStep, withhold, ...costs }) {
    const startTime = performance.now();
    const { probabilities, edges, cascade } = prediction;
    const { size, mapPlane } = mapToReadGrid(prediction);
    const mapVessels = (vessels?: Plane) => vessels && mapPlane(vessels);
    const usesGraphSearch = Boolean(edges) || method === 'graph-search';
    const layers: Layers = usesGraphSearch
      ? {
          boundaries: searchBoundaries(prediction, maxStep),
          vessels: mapVessels(getProbabilityMaps(prediction).vessels),
        }
      : segmentLayers(prediction, costs, withhold);
    const maps = cascade ? { ...cascade.retina.probabilities, vessels: cascade.strip.vessels } : probabilities;
    return {
      ...size,
      ...layers,
      qualityControl: withhold && !usesGraphSearch ? ('on' as const) : ('off' as const),
      fovea: findFoveaMark(prediction),
      targets: TARGETS.filter((target) => (edges ? target === 'retina' || target === 'choroid' : maps[target])),
      prediction,
      seconds: (prediction.seconds ?? 0) + (performance.now() - startTime) / 1000,
    };
  },
});
