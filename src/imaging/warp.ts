import { MESH_SPACING, type Mesh } from './mesh.ts';
import { clamp, createPlane, type Plane } from './plane.ts';
import { CellCorners, Sampler } from './warp-cells.ts';

const CACHE_LINE_BYTES = 64;

/** Written by `prefetchSource` only to prevent dead-code elimination of its reads. */
const prefetchSink = new Int32Array(1);

/** The inclusive range of pixel indices that sampling at `coordinates` reads. */
function getSourceRange(coordinates: Float64Array, length: number): [number, number] {
  let [min, max] = [Infinity, -Infinity];
  for (let node = 0; node < coordinates.length; node++) {
    if (coordinates[node]! < min) min = coordinates[node]!;
    if (coordinates[node]! > max) max = coordinates[node]!;
  }
  return [clamp(min, 0, length - 1) | 0, clamp(max + 1, 0, length - 1) | 0];
}

/**
 * Reads one byte of each cache line that the mesh covers. The source is usually not in the CPU cache, and these
 * independent loads overlap their misses, whereas resampling would stall on each one.
 */
function prefetchSource({ width, height, pixels }: Plane, { pixels: labels }: Plane, mesh: Mesh): void {
  const [[left, right], [top, bottom]] = [getSourceRange(mesh.x, width), getSourceRange(mesh.y, height)];
  let combinedBits = 0;
  for (let row = top * width; row <= bottom * width; row += width) {
    for (let index = row + left; index < row + right; index += CACHE_LINE_BYTES)
      combinedBits |= pixels[index]! | labels[index]!;
    combinedBits |= pixels[row + right]! | labels[row + right]!;
  }
  prefetchSink[0] = combinedBits;
}

/**
 * Resamples an image (bilinear) and its labels (nearest neighbour, which creates no new label values) in one pass. Both
 * are 0 where the mesh lies outside the source.
 */
export function warpImage(image: Plane, labels: Plane | undefined, mesh: Mesh): { image: Plane; labels?: Plane } {
  const { width, height, columns } = mesh;
  const result = { image: createPlane(mesh), labels: labels && createPlane(mesh) };
  const imageSampler = new Sampler(image, result.image);
  const labelSampler = labels && new Sampler(labels, result.labels!);
  const [xs, ys] = [new CellCorners(), new CellCorners()];
  prefetchSource(image, labels ?? image, mesh);

  for (let top = 0; top < height; top += MESH_SPACING) {
    const rowCount = Math.min(MESH_SPACING, height - top);
    for (let left = 0, node = (top / MESH_SPACING) * columns; left < width; left += MESH_SPACING, node++) {
      const columnCount = Math.min(MESH_SPACING, width - left);
      xs.loadCell(mesh.x, node, columns);
      ys.loadCell(mesh.y, node, columns);
      const isInside =
        Math.min(rowCount, columnCount) === MESH_SPACING && imageSampler.containsRange(xs.min, ys.min, xs.max, ys.max);
      const cellLabelSampler =
        isInside && labelSampler?.fillIfUniform(top * width + left, xs, ys) ? undefined : labelSampler;
      for (let row = 0, targetIndex = top * width + left; row < rowCount; row++, targetIndex += width) {
        const x = xs.getRowStart(row);
        const y = ys.getRowStart(row);
        const stepX = xs.getRowStep(row, x);
        const stepY = ys.getRowStep(row, y);
        if (isInside) {
          imageSampler.sampleRowBilinear(targetIndex, x, y, stepX, stepY);
          cellLabelSampler?.sampleRowNearest(targetIndex, x, y, stepX, stepY);
        } else {
          imageSampler.sampleRowClipped(targetIndex, targetIndex + columnCount, x, y, stepX, stepY, true);
          cellLabelSampler?.sampleRowClipped(targetIndex, targetIndex + columnCount, x, y, stepX, stepY, false);
        }
      }
    }
  }
  return result;
}
