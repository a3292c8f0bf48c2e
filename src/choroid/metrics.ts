import type { Plane } from '../imaging/plane.ts';
import { CLASSIFICATION_SCORES, computeClassificationScores, type ScoreCounts } from '../statistics/classification.ts';
import { mean } from '../statistics/descriptive.ts';
import { isChoroid, LABEL_VALUES, createLabelMap } from './label-map.ts';
import { extractBoundaries } from './labelled-boundaries.ts';
import { CHOROID, isIn, isNotIn, RETINA, SCLERA, VESSEL, VESSELS_KNOWN, VITREOUS } from './labels.ts';
import { getProbabilityMaps } from './probability-maps.ts';
import { BOUNDARY_NAMES, type Prediction, type Segmentation } from './scan.ts';
import { mapToReadGrid } from './transforms.ts';

/** Whether a label is positive for a target, or undefined if that is unknown. */
type TruthFunction = (label: number) => boolean | undefined;

const createRegionTruth =
  (region: number): TruthFunction =>
  (label) =>
    isIn(label, region) ? true : isNotIn(label, region) ? false : undefined;
const getVesselTruth: TruthFunction = (label) => (label & VESSELS_KNOWN ? (label & VESSEL) !== 0 : undefined);

/** The pixel count for each pair of a label (high byte of the index) and a predicted value (low byte). */
function buildContingencyTable(labels: Uint8Array, predicted: Uint8Array): Uint32Array {
  const table = new Uint32Array(256 * 256);
  for (let index = 0; index < labels.length; index++) table[(labels[index]! << 8) | predicted[index]!]!++;
  return table;
}

const createHistogram = () => Array.from({ length: 256 }, () => 0);

/** Histograms with one bin for each probability times 255. */
export const createEmptyCounts = (): ScoreCounts => ({ positives: createHistogram(), negatives: createHistogram() });

/** Counts the pixels whose truth is known. `toProbability` maps a predicted byte to a probability times 255. */
function computeScoreCounts(
  table: Uint32Array,
  getTruth: TruthFunction,
  toProbability = (byte: number) => byte,
): ScoreCounts {
  const counts = createEmptyCounts();
  let hasUnknownPixels = false;
  table.forEach((count, cell) => {
    if (count === 0) return;
    const truth = getTruth(cell >> 8);
    if (truth === undefined) hasUnknownPixels = true;
    else (truth ? counts.positives : counts.negatives)[toProbability(cell & 255)]! += count;
  });
  // With no positives and some unknown pixels, the target may simply be unlabelled, so it is not scored.
  const isUnlabelled = hasUnknownPixels && counts.positives.every((count) => count === 0);
  return isUnlabelled ? createEmptyCounts() : counts;
}

const computeScores = (...parameters: Parameters<typeof computeScoreCounts>) =>
  computeClassificationScores(computeScoreCounts(...parameters));

const SCORED_MAPS = [
  { name: 'layer', target: 'choroid', truth: createRegionTruth(CHOROID) },
  { name: 'vessel', target: 'vessels', truth: getVesselTruth },
] as const;

/** The mean of the choroid's Dice and the vessels', each at a threshold of 0.5. Training maximises it. */
export function computeValidationDice(prediction: Prediction, labels: Plane): number {
  const probabilities = getProbabilityMaps(prediction);
  const scores = SCORED_MAPS.flatMap(({ target, truth }) => {
    const map = probabilities[target];
    return map ? [computeScores(buildContingencyTable(labels.pixels, map.pixels), truth).dice] : [];
  });
  return mean(scores.filter(Number.isFinite));
}

/** For each of the network's probability maps: `layer` and `vessel`. */
export type ProbabilityCounts = Record<string, ScoreCounts>;

export function countProbabilities({ prediction }: Segmentation, labels: Plane): ProbabilityCounts {
  if (!prediction) return {};
  const probabilities = getProbabilityMaps(prediction);
  const counts = SCORED_MAPS.flatMap(({ name, target, truth }) => {
    const map = probabilities[target];
    if (!map) return [];
    const { pixels } = mapToReadGrid(prediction).mapPlane(map);
    return [[name, computeScoreCounts(buildContingencyTable(labels.pixels, pixels), truth)]];
  });
  return Object.fromEntries(counts);
}

/** The classification scores that Khaing et al. report. */
function computeMapScores(counts: ProbabilityCounts): [string, number][] {
  return Object.entries(counts).flatMap(([name, mapCounts]) => {
    const scores = computeClassificationScores(mapCounts);
    return Number.isNaN(scores.accuracy)
      ? []
      : Object.entries(scores).map(([score, value]): [string, number] => [`${name}_${score}`, value]);
  });
}

/** A label value for the pixels above the ILM, which labels.png does not distinguish from unknown pixels. */
const ABOVE_ILM = 5;

/** The Dice of each region between the predicted boundaries. A pixel in no region is a false negative. */
function computeRegionScores(segmentation: Segmentation, labels: Plane): [string, number][] {
  const { width, boundaries, targets } = segmentation;
  if (!targets.includes('choroid')) return [];
  const { pixels } = createLabelMap(segmentation);
  boundaries.ilm.forEach((row, x) => {
    for (let y = 0; y + 0.5 < row; y++) pixels[y * width + x] = ABOVE_ILM;
  });
  const table = buildContingencyTable(labels.pixels, pixels);
  const computeDice = (truth: TruthFunction, isRegion: (value: number) => boolean) =>
    computeScores(table, truth, (value) => (isRegion(value) ? 255 : 0)).dice;
  const hasRetina = targets.includes('retina');
  return Object.entries({
    choroid_dice: computeDice(createRegionTruth(CHOROID), isChoroid),
    vitreous_dice: hasRetina ? computeDice(createRegionTruth(VITREOUS), (value) => value === ABOVE_ILM) : NaN,
    retina_dice: hasRetina ? computeDice(createRegionTruth(RETINA), (value) => value === LABEL_VALUES.retina) : NaN,
    sclera_dice: computeDice(createRegionTruth(SCLERA), (value) => value === LABEL_VALUES.sclera),
    lumen_dice: targets.includes('vessels')
      ? computeDice(getVesselTruth, (value) => value === LABEL_VALUES.vessel)
      : NaN,
  });
}

/** The vascularity index of the result and of the labels, each over the columns in which the result has a choroid. */
function computeVascularityScores(segmentation: Segmentation, labels: Plane): [string, number][] {
  const { width, boundaries, vessels } = segmentation;
  if (!vessels) return [];
  const { pixels } = createLabelMap(segmentation);
  const thickness = boundaries.csi.map((row, x) => row - boundaries.bm[x]!);
  const areas = { choroid: 0, lumen: 0, labelledChoroid: 0, labelledLumen: 0 };
  for (let index = 0; index < pixels.length; index++) {
    const label = labels.pixels[index]!;
    if (isChoroid(pixels[index]!)) areas.choroid++;
    if (pixels[index] === LABEL_VALUES.vessel) areas.lumen++;
    if (!(isIn(label, CHOROID) && label & VESSELS_KNOWN && thickness[index % width]! > 0)) continue;
    areas.labelledChoroid++;
    if (label & VESSEL) areas.labelledLumen++;
  }
  return [
    ['cvi', areas.lumen / areas.choroid],
    ['labelled_cvi', areas.labelledLumen / areas.labelledChoroid],
  ];
}

/** Errors are predicted minus labelled, in rows, over the columns that have both. */
function computeBoundaryScores({ boundaries, targets }: Segmentation, labels: Plane): [string, number][] {
  const truth = extractBoundaries(labels);
  return BOUNDARY_NAMES.filter((name) => targets.includes(name === 'ilm' ? 'retina' : 'choroid')).flatMap((name) => {
    const labelledColumns = [...truth[name].keys()].filter((x) => !Number.isNaN(truth[name][x]));
    const errors = labelledColumns.map((x) => boundaries[name][x]! - truth[name][x]!).filter(Number.isFinite);
    return Object.entries({
      [`${name}_error_px`]: mean(errors.map(Math.abs)),
      [`${name}_signed_error_px`]: mean(errors),
      [`${name}_coverage`]: errors.length / labelledColumns.length,
    });
  });
}

export const SCORE_NAMES = [
  ...['choroid', 'vitreous', 'retina', 'sclera', 'lumen'].map((region) => `${region}_dice`),
  ...BOUNDARY_NAMES.flatMap((name) => [`${name}_error_px`, `${name}_signed_error_px`, `${name}_coverage`]),
  'cvi',
  'labelled_cvi',
  ...SCORED_MAPS.flatMap(({ name }) =>
    [...CLASSIFICATION_SCORES, 'area_px', 'labelled_area_px'].map((score) => `${name}_${score}`),
  ),
];

/** Keyed by SCORE_NAMES. A score is omitted where the labels or the model lack what it needs. */
export type Scores = Partial<Record<string, number>>;

export function scoreSegmentation(
  segmentation: Segmentation,
  labels: Plane,
  counts = countProbabilities(segmentation, labels),
): Scores {
  const scores = [
    ...computeRegionScores(segmentation, labels),
    ...computeBoundaryScores(segmentation, labels),
    ...computeVascularityScores(segmentation, labels),
    ...computeMapScores(counts),
  ];
  return Object.fromEntries(scores.filter(([, value]) => Number.isFinite(value)));
}
