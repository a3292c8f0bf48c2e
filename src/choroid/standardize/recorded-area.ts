import type { Plane } from '../../imaging/plane.ts';

/** The part of an image that holds a recording, without its margins and the wedges that registration leaves. */
export interface RecordedArea {
  /** The first column that has recorded pixels, and the one after the last. */
  left: number;
  right: number;
  /** For each column of the image, the first recorded row and the one after the last. They are equal if it has none. */
  top: Int32Array;
  bottom: Int32Array;
}

/** A white margin has about the image's highest value, also after dimming. JPEG compression leaves ripples in it. */
const MIN_WHITE_FRACTION = 0.92;

function findMinWhite(pixels: Uint8Array): number {
  let maximum = 0;
  for (let index = 0; index < pixels.length; index++) if (pixels[index]! > maximum) maximum = pixels[index]!;
  return MIN_WHITE_FRACTION * maximum;
}

/** Counts the rows from `firstRow` on, in `direction`, that have one value throughout. */
function countUniformRows({ width, height, pixels }: Plane, firstRow: number, direction: 1 | -1): number {
  for (let count = 0; count < height; count++) {
    const start = (firstRow + direction * count) * width;
    for (let x = 1; x < width; x++) if (pixels[start + x] !== pixels[start]) return count;
  }
  return height;
}

/** Excludes uniform rows and columns at the edges, and each column's black or white run from the top and the bottom. */
export function findRecordedArea(image: Plane): RecordedArea {
  const { width, height, pixels } = image;
  const minWhite = findMinWhite(pixels);
  const firstRow = countUniformRows(image, 0, 1);
  const endRow = Math.max(firstRow, height - countUniformRows(image, height - 1, -1));
  const [top, bottom] = [new Int32Array(width), new Int32Array(width)];
  for (let x = 0; x < width; x++) {
    const isMargin = (y: number) => pixels[y * width + x]! >= minWhite || pixels[y * width + x] === 0;
    let [first, end] = [firstRow, endRow];
    while (first < end && isMargin(first)) first++;
    while (first < end && isMargin(end - 1)) end--;
    let y = first;
    while (y < end && pixels[y * width + x] === pixels[first * width + x]) y++;
    top[x] = first;
    bottom[x] = y === end ? first : end;
  }
  const isRecorded = (end: number, x: number) => end > top[x]!;
  return { left: Math.max(0, bottom.findIndex(isRecorded)), right: bottom.findLastIndex(isRecorded) + 1, top, bottom };
}
