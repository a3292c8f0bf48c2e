const MAX_FRAMES = 4096;
export const MAX_MEGAPIXELS = 32;

export function checkSize(width: number, height: number, frameCount = 1): void {
  if (![width, height, frameCount].every((count) => Number.isInteger(count) && count > 0)) {
    throw new Error(`its header declares ${frameCount} frames of ${width} x ${height}`);
  }
  if (width * height > MAX_MEGAPIXELS * 1e6)
    throw new Error(`${width} x ${height} pixels exceed the limit of ${MAX_MEGAPIXELS} megapixels`);
  if (frameCount > MAX_FRAMES) throw new Error(`${frameCount} frames exceed the limit of ${MAX_FRAMES}`);
}
