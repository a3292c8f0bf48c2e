import type { Lumens } from './lumens.ts';
import { smoothstep } from './noise.ts';
import type { Frame } from './frame.ts';
import type { SceneRandom } from './scene.ts';

/**
 * Darkness of each pixel of `lumens`: 0 in stroma and 1 in a lumen. It is blurred symmetrically, so that it crosses 0.5
 * at the labelled edge. The blur, caused by multiple scattering, grows with depth.
 */
export function computeLumenDarkness(
  { rowCount, distances }: Lumens,
  { width, scale }: Frame,
  random: SceneRandom,
): Float32Array {
  const [blurUm, blurGrowth] = [random.sampleLogUniform(3, 7), random.sampleUniform(0.02, 0.06)];
  const tabulate = (getValue: (blurUm: number) => number) =>
    Float32Array.from({ length: rowCount }, (_, row) => getValue(blurUm + blurGrowth * row * scale.y));
  const edgeSlopes = tabulate((blur) => 0.6 / blur);
  const lateralFeedback = tabulate((blur) => Math.exp(-scale.x / (1.2 * blur)));
  const axialFeedback = tabulate((blur) => Math.exp(-scale.y / (0.5 * blur)));

  // First-order IIR filters: left to right, then right to left, down and up.
  const darkness = new Float32Array(distances.length);
  for (let column = 0, index = 0; column < width; column++) {
    for (let row = 0; row < rowCount; row++, index++) {
      const value = smoothstep(0.5 + edgeSlopes[row]! * distances[index]!);
      darkness[index] = column === 0 ? value : value + lateralFeedback[row]! * (darkness[index - rowCount]! - value);
    }
  }
  for (let start = (width - 2) * rowCount; start >= 0; start -= rowCount) {
    for (let row = 0, index = start; row < rowCount; row++, index++)
      darkness[index]! += lateralFeedback[row]! * (darkness[index + rowCount]! - darkness[index]!);
  }
  for (let start = 0; start < darkness.length; start += rowCount) {
    let value = 0;
    for (let row = 0; row < rowCount; row++)
      darkness[start + row] = value = darkness[start + row]! + axialFeedback[row]! * (value - darkness[start + row]!);
    for (let row = rowCount - 1; row >= 0; row--)
      darkness[start + row] = value = darkness[start + row]! + axialFeedback[row]! * (value - darkness[start + row]!);
  }
  return darkness;
}
