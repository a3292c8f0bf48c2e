import { clamp, createPlane, type Plane } from './plane.ts';

/** The filter's response to a step from 0 to 255, divided by 255. */
const STEP_RESPONSE_GAIN = 8;

/**
 * The strength of the edge above each pixel, where the image gets brighter (`sign` 1) or darker (-1) downwards: the
 * vertical Sobel filter, summed over the rows on both sides of the edge so that a step has a single peak.
 */
export function detectSobelEdges(image: Plane, sign: 1 | -1): Plane {
  const { width, height, pixels } = image;
  const result = createPlane(image);
  const edges = result.pixels;
  const differences = new Int32Array(width + 2);
  for (let y = 0; y < height; y++) {
    const [a, b, c, d] = [-2, -1, 0, 1].map((offset) => clamp(y + offset, 0, height - 1) * width) as [
      number,
      number,
      number,
      number,
    ];
    for (let x = 0; x < width; x++)
      differences[x + 1] = pixels[c + x]! + pixels[d + x]! - pixels[a + x]! - pixels[b + x]!;
    differences[0] = differences[1]!;
    differences[width + 1] = differences[width]!;
    for (let x = 0; x < width; x++) {
      const response = sign * (differences[x]! + 2 * differences[x + 1]! + differences[x + 2]!);
      if (response > 0) edges[y * width + x] = response / STEP_RESPONSE_GAIN + 0.5;
    }
  }
  return result;
}

/** Mean filter over a window of (2 * radiusX + 1) x (2 * radiusY + 1) pixels, with edge pixels replicated. */
export function applyBoxBlur(image: Plane, radiusX: number, radiusY: number): Plane {
  const blurAlongAxis = ({ width, height, pixels }: Plane, dx: number, dy: number, radius: number) => {
    const result = createPlane(image);
    for (let y = 0, index = 0; y < height; y++) {
      for (let x = 0; x < width; x++, index++) {
        let total = 0;
        for (let k = -radius; k <= radius; k++)
          total += pixels[clamp(y + k * dy, 0, height - 1) * width + clamp(x + k * dx, 0, width - 1)]!;
        result.pixels[index] = total / (2 * radius + 1) + 0.5;
      }
    }
    return result;
  };
  return blurAlongAxis(blurAlongAxis(image, 1, 0, radiusX), 0, 1, radiusY);
}
