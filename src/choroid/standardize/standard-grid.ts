import type { Scale } from '../../formats/scale.ts';
import { clamp, type Plane } from '../../imaging/plane.ts';
import { resampleImage, type SamplingGrid } from '../../imaging/resample.ts';
import { findRecordedArea, type RecordedArea } from './recorded-area.ts';
import { computeDepthProfiles, estimateRetinaRows, findTissueBand } from './tissue-band.ts';

/** The grey value of a standardised pixel that lies outside the recording. No recorded pixel has it. */
export const UNRECORDED = 0;
export const STANDARD_GREY = { noiseFloor: 16, peak: 200 };
const LAYER_UM = 8;
/** The rows that are kept, beyond the highest tissue and the lowest centre of the bright layers. */
const MARGIN_UM = { above: 120, below: 1000 };
/** The grid's size, and the distance from its top to the tissue's centre, are multiples of the networks' strides. */
const GRID_MULTIPLE = { size: 64, offset: 32 };
/** A wrong scale must not cause an unbounded allocation. A larger scan gets coarser pixels. */
const MAX_GRID_SIZE = { width: 3072, height: 2048 };
/** The networks lose steep layers, so a scan with more than `maxSlope` rows for each column gets narrower columns. */
const STEEP_SCAN = { maxSlope: 0.45, maxWidening: 2 };
/** What a scan of unknown scale is assumed to show. */
const TYPICAL_UM = { ilmToRpe: 285, scanWidth: 7360, scanHeight: 1920 };
/** The range of an estimated scan height, and of an estimated pixel's width over its height. */
const SCAN_HEIGHT_RANGE_UM = [600, 4000] as const;
const ASPECT_RATIO_RANGE = [1.5, 6] as const;

/** Micrometres for each pixel of an image that does not state them, from the thickness of its retina. */
export function estimateSpacing(
  image: Plane,
  area = findRecordedArea(image),
  profiles = computeDepthProfiles(image, area),
): Scale {
  const { height } = image;
  const heightUm = (height * TYPICAL_UM.ilmToRpe) / estimateRetinaRows(profiles) || TYPICAL_UM.scanHeight;
  const y = clamp(heightUm, ...SCAN_HEIGHT_RANGE_UM) / height;
  return { x: y * clamp(TYPICAL_UM.scanWidth / Math.max(1, area.right - area.left) / y, ...ASPECT_RATIO_RANGE), y };
}

/** Sets the pixels outside the recorded area to UNRECORDED, and raises any other that has this value. */
function maskUnrecorded({ width, height, pixels }: Plane, grid: SamplingGrid, { top, bottom }: RecordedArea): void {
  const [firstRows, endRows] = [new Int32Array(width), new Int32Array(width)];
  for (let x = 0; x < width; x++) {
    // A centre between two columns takes the same one in a mirrored image.
    const centre = grid.left + (x + 0.5) * grid.stepX;
    const column = grid.stepX > 0 ? Math.floor(centre) : Math.ceil(centre) - 1;
    if (!(bottom[column]! > top[column]!)) continue;
    // The filter mixes the margin into the outermost row.
    firstRows[x] = Math.round((top[column]! + 1 - grid.top) / grid.stepY);
    endRows[x] = Math.round((bottom[column]! - 1 - grid.top) / grid.stepY);
  }
  for (let y = 0, index = 0; y < height; y++)
    for (let x = 0; x < width; x++, index++)
      pixels[index] = y >= firstRows[x]! && y < endRows[x]! ? pixels[index]! || 1 : UNRECORDED;
}

/** `| 0` makes V8 store the size as an integer, so that pixel loops need no floating-point indexes. */
const roundUp = (value: number, multiple: number) => (multiple * Math.ceil(value / multiple)) | 0;

/**
 * Resamples a scan to `targetUm` micrometres for each pixel and a fixed grey range. The grid is anchored to the tissue,
 * and mirrored so that the tissue falls to the right. Cutting, padding, dimming or mirroring the image therefore
 * leaves the result unchanged.
 */
export function standardizeImage(
  image: Plane,
  targetUm: Scale,
  spacingUm?: Scale,
): { image: Plane; grid: SamplingGrid } {
  const area = findRecordedArea(image);
  const profiles = computeDepthProfiles(image, area);
  const spacing = spacingUm ?? estimateSpacing(image, area, profiles);
  const band = findTissueBand(profiles, LAYER_UM / spacing.y) ?? {
    ...STANDARD_GREY,
    centreRow: 0,
    topRow: 0,
    lowestCentreRow: 0,
    tilt: 0,
    steepness: 0,
  };
  const columnCount = Math.max(1, area.right - area.left);
  const stepY = Math.max(targetUm.y / spacing.y, image.height / MAX_GRID_SIZE.height);
  const slope = band.steepness / stepY / ((columnCount * spacing.x) / targetUm.x);
  const widening = clamp(slope / STEEP_SCAN.maxSlope, 1, STEEP_SCAN.maxWidening);
  const stepX =
    Math.max(targetUm.x / spacing.x / widening, columnCount / MAX_GRID_SIZE.width) * (band.tilt < 0 ? -1 : 1);
  const rowsAbove = (band.centreRow - band.topRow + MARGIN_UM.above / spacing.y) / stepY;
  const top = band.centreRow - roundUp(rowsAbove, GRID_MULTIPLE.offset) * stepY;
  const endRow = Math.min(image.height, band.lowestCentreRow + MARGIN_UM.below / spacing.y);
  // Half a column of the scan may fall outside at each side, so that a small excess adds no size class.
  const width = roundUp(Math.max(1, columnCount / Math.abs(stepX) - 1), GRID_MULTIPLE.size);
  const height = roundUp((endRow - top) / stepY, GRID_MULTIPLE.size);
  const grid = { width, height, left: area.left + (columnCount - width * stepX) / 2, top, stepX, stepY };
  const gain = (STANDARD_GREY.peak - STANDARD_GREY.noiseFloor) / (band.peak - band.noiseFloor);
  const result = resampleImage(image, grid, { gain, offset: STANDARD_GREY.noiseFloor - gain * band.noiseFloor });
  maskUnrecorded(result, grid, area);
  return { image: result, grid };
}
