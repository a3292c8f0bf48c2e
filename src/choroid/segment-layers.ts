import { findBoundaries, type PathCosts } from './find-boundaries.ts';
import { assessBoundaryQuality } from './quality/assess-boundaries.ts';
import type { Prediction, Segmentation } from './scan.ts';
import { assessCascade } from './strip/assess-cascade.ts';
import { mapBoundariesToReadGrid, mapToReadGrid, mapToSource, mapUncertainty } from './transforms.ts';

export type Layers = Pick<Segmentation, 'boundaries' | 'withheld' | 'vessels' | 'vesselsUnclear' | 'uncertainty'>;

/** The boundaries before and after quality control, on the prediction's grid. */
function assessLayers(prediction: Prediction, costs: PathCosts) {
  const { cascade, image, probabilities } = prediction;
  if (cascade) return assessCascade(cascade, image!, costs);
  if (!probabilities.choroid) return undefined;
  const detected = findBoundaries(probabilities.choroid, probabilities.retina, costs);
  return { detected, ...assessBoundaryQuality(detected, prediction) };
}

function mapVesselsToReadGrid(prediction: Prediction) {
  const { strip } = prediction.cascade ?? {};
  const vessels = strip?.vessels ? mapToSource(strip).mapPlane(strip.vessels) : prediction.probabilities.vessels;
  return vessels && mapToReadGrid(prediction).mapPlane(vessels);
}

/** Finds the boundaries and vessels, on the read grid. With `withhold`, columns that fail quality control are NaN. */
export function segmentLayers(prediction: Prediction, costs: PathCosts, withhold: boolean): Layers {
  const layers = assessLayers(prediction, costs);
  const vessels = withhold && layers?.vesselsUnclear ? undefined : mapVesselsToReadGrid(prediction);
  if (!layers) return { boundaries: mapBoundariesToReadGrid({}, prediction), vessels };
  const { detected, boundaries, withheld, vesselsUnclear } = layers;
  const mapping = mapToReadGrid(prediction);
  const estimates = mapBoundariesToReadGrid(withhold ? layers.uncertainty.estimates : detected, prediction);
  const uncertainty = mapUncertainty(layers.uncertainty, estimates, mapping);
  if (!withhold) return { boundaries: estimates, vessels, uncertainty };
  return {
    boundaries: mapBoundariesToReadGrid(boundaries, prediction),
    withheld: mapping.mapFlags(withheld),
    vessels,
    vesselsUnclear,
    uncertainty,
  };
}
