import type { Plane } from '../../imaging/plane.ts';
import { mean, median, sum } from '../../statistics/descriptive.ts';
import type { RecordedArea } from './recorded-area.ts';

/** Odd, so that the blocks of a mirrored image hold the same columns. */
const BLOCK_COUNT = 31;
/** Grey levels, as fractions of the way from the noise floor to the brightest layer. */
const TISSUE_LEVEL = 0.35;
const BRIGHT_LEVEL = 0.5;
const MIN_TISSUE_ROWS = 7;
/** Steeper blocks than this quantile are ignored, since the optic disc or a burned-in mark may cause them. */
const SLOPE_QUANTILE = 0.7;

/** The mean grey value of each row in a block of neighbouring columns. NaN where nothing was recorded. */
export type DepthProfile = Float32Array;

function computeBlockProfile(
  { width, height, pixels }: Plane,
  { top, bottom }: RecordedArea,
  from: number,
  to: number,
) {
  const profile = new Float32Array(height);
  const [firstWholeRow, endWholeRow] = [Math.max(...top.subarray(from, to)), Math.min(...bottom.subarray(from, to))];
  for (let y = 0; y < height; y++) {
    const isWhole = y >= firstWholeRow && y < endWholeRow;
    let total = 0;
    let count = 0;
    for (let x = from, index = y * width + from; x < to; x++, index++) {
      if (!isWhole && (y < top[x]! || y >= bottom[x]!)) continue;
      total += pixels[index]!;
      count++;
    }
    profile[y] = 2 * count >= to - from ? total / count : NaN;
  }
  return profile;
}

export function computeDepthProfiles(image: Plane, area: RecordedArea): DepthProfile[] {
  const getEdge = (block: number) => (area.left + Math.round((block * (area.right - area.left)) / BLOCK_COUNT)) | 0;
  return Array.from({ length: BLOCK_COUNT }, (_, block) =>
    computeBlockProfile(image, area, getEdge(block), getEdge(block + 1)),
  );
}

/** An exponential filter down and then up, with a decay length of `length` rows. NaN stays NaN. */
function smoothProfile(profile: DepthProfile, length: number): DepthProfile {
  const decay = Math.exp(-1 / length);
  const result = profile.slice();
  for (const direction of [1, -1]) {
    let total = 0;
    let weight = 0;
    for (let y = direction > 0 ? 0 : result.length - 1; y >= 0 && y < result.length; y += direction) {
      if (Number.isNaN(result[y])) continue;
      total = total * decay + result[y]!;
      weight = weight * decay + 1;
      result[y] = total / weight;
    }
  }
  return result;
}

const findMaximum = (profile: DepthProfile) =>
  profile.reduce((most, value) => (value > most ? value : most), -Infinity);
const findMinimum = (profile: DepthProfile) =>
  profile.reduce((least, value) => (value < least ? value : least), Infinity);
const computeFiniteMedian = (values: number[]) => median(values.filter(Number.isFinite));

/** Where the bright layers lie in an image, and its grey range. Rows are those of the image. */
export interface TissueBand {
  noiseFloor: number;
  /** The typical grey value of a column's brightest layer. */
  peak: number;
  /** The centre of mass of the bright layers. It follows the tissue when the frame is cut or padded. */
  centreRow: number;
  /** The highest row of tissue, and the lowest centre of mass of any block. */
  topRow: number;
  lowestCentreRow: number;
  /** Positive if the tissue falls to the right. */
  tilt: number;
  /** The rows that the tissue would fall over the whole width, at the slope of its steeper parts. */
  steepness: number;
}

function normalizeProfiles(profiles: DepthProfile[], layerRows: number) {
  const smoothed = profiles.map((profile) => smoothProfile(profile, layerRows));
  const peak = computeFiniteMedian(smoothed.map(findMaximum));
  const noiseFloor = computeFiniteMedian(profiles.map((profile) => findMinimum(smoothProfile(profile, 3 * layerRows))));
  const levels = smoothed.map((profile) => profile.map((value) => (value - noiseFloor) / (peak - noiseFloor)));
  return { noiseFloor, peak, levels };
}

/** `layerRows` is about a third of the thickness of the RPE. Undefined for an image without contrast. */
export function findTissueBand(profiles: DepthProfile[], layerRows: number): TissueBand | undefined {
  const { noiseFloor, peak, levels } = normalizeProfiles(profiles, layerRows);
  const blocks = levels.flatMap((profile, index) => {
    let [weight, moment] = [0, 0];
    profile.forEach((level, y) => {
      if (!(level > BRIGHT_LEVEL)) return;
      weight += Math.min(1, level) - BRIGHT_LEVEL;
      moment += (Math.min(1, level) - BRIGHT_LEVEL) * (y + 0.5);
    });
    const topRow = profile.findIndex((level) => level > TISSUE_LEVEL);
    return weight > 0 ? [{ offset: index - (BLOCK_COUNT - 1) / 2, weight, centreRow: moment / weight, topRow }] : [];
  });
  if (!(peak - noiseFloor >= 1) || blocks.length === 0) return undefined;
  const centreRow =
    sum(blocks.map((block) => block.weight * block.centreRow)) / sum(blocks.map(({ weight }) => weight));
  const slopes = blocks
    .slice(1)
    .map(
      (block, index) => Math.abs(block.centreRow - blocks[index]!.centreRow) / (block.offset - blocks[index]!.offset),
    );
  return {
    steepness: BLOCK_COUNT * (slopes.toSorted((a, b) => a - b)[Math.floor(SLOPE_QUANTILE * slopes.length)] ?? 0),
    noiseFloor,
    peak,
    centreRow,
    topRow: Math.min(...blocks.map(({ topRow }) => topRow)),
    lowestCentreRow: Math.max(...blocks.map((block) => block.centreRow)),
    tilt: mean(blocks.map((block) => block.offset * (block.centreRow - centreRow))),
  };
}

/** The typical distance in rows from the top of the tissue to its deepest bright layer, the RPE. NaN without tissue. */
export function estimateRetinaRows(profiles: DepthProfile[]): number {
  const { levels } = normalizeProfiles(profiles, 2);
  return computeFiniteMedian(
    levels.map((profile) => {
      const peak = findMaximum(profile);
      if (peak < BRIGHT_LEVEL) return NaN;
      // A burned-in line or the posterior hyaloid is too thin to pass for the retina.
      const isTissue = (y: number) => profile[y]! > TISSUE_LEVEL * peak;
      const topRow = profile.findIndex((_, y) => isTissue(y) && isTissue(y + MIN_TISSUE_ROWS));
      // The RPE is the bright layer below the last dark one, the outer nuclear layer.
      let [best, bestRow, darkest] = [0, NaN, Infinity];
      for (let y = topRow, brightest = 0; y < profile.length; y++) {
        const level = profile[y]!;
        if (level < brightest) darkest = Math.min(darkest, level);
        else if (darkest === Infinity) brightest = level;
        const score = 2 * level - darkest;
        if (score > best) [best, bestRow] = [score, y];
      }
      return bestRow - topRow;
    }),
  );
}
