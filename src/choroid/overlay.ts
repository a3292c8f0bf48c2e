import type { Picture } from '../formats/picture.ts';
import { createDataView, type Plane } from '../imaging/plane.ts';
import { LABEL_VALUES } from './label-map.ts';
import { BOUNDARY_NAMES, type Boundaries } from './scan.ts';

type Colour = readonly [number, number, number];

/** From the Okabe-Ito palette, which is distinguishable with any colour vision deficiency. */
const COLOURS = { ilm: [86, 180, 233], bm: [240, 228, 66], csi: [213, 94, 0], vessel: [204, 121, 167] } as const;
const VESSEL_OPACITY = 0.35;
const LINE_HALF_WIDTH = 0.9;

/** A lookup table from a grey value to the red, green and blue of a vessel pixel. */
const VESSEL_TINT_TABLE = Uint8Array.from({ length: 3 * 256 }, (_, index) => {
  const grey = Math.floor(index / 3);
  return grey + (COLOURS.vessel[index % 3]! - grey) * VESSEL_OPACITY;
});

function fillColours(samples: Uint8Array, greys: Uint8Array, labels: Uint8Array): void {
  const [sourceView, targetView] = [createDataView(greys), createDataView(samples)];
  const alignedLength = greys.length - (greys.length % 4);
  // Expands four grey bytes to twelve RGB bytes, written as three 32-bit words.
  for (let index = 0; index < alignedLength; index += 4) {
    const packedGreys = sourceView.getInt32(index, true);
    targetView.setInt32(3 * index, Math.imul(packedGreys & 255, 0x010101) | ((packedGreys & 0xff00) << 16), true);
    targetView.setInt32(
      3 * index + 4,
      Math.imul((packedGreys >> 8) & 255, 0x0101) | Math.imul(packedGreys & 0xff0000, 0x0101),
      true,
    );
    targetView.setInt32(3 * index + 8, ((packedGreys >> 16) & 255) | Math.imul(packedGreys >>> 24, 0x01010100), true);
  }
  for (let index = alignedLength; index < greys.length; index++) samples.fill(greys[index]!, 3 * index, 3 * index + 3);
  const { vessel } = LABEL_VALUES;
  for (let index = labels.indexOf(vessel), end = labels.lastIndexOf(vessel); index >= 0 && index <= end; index++) {
    if (labels[index] !== vessel) continue;
    for (let channel = 0; channel < 3; channel++)
      samples[3 * index + channel] = VESSEL_TINT_TABLE[3 * greys[index]! + channel]!;
  }
}

/** The scan with its boundaries drawn and its vessels tinted. */
export function drawOverlay({ width, height, pixels }: Plane, boundaries: Boundaries, labels: Plane): Picture {
  const samples = new Uint8Array(width * height * 3);
  const blendPixel = (index: number, colour: Colour, opacity: number) => {
    for (let channel = 0; channel < 3; channel++) {
      samples[3 * index + channel]! += (colour[channel]! - samples[3 * index + channel]!) * opacity;
    }
  };
  fillColours(samples, pixels, labels.pixels);
  for (const name of BOUNDARY_NAMES) {
    boundaries[name].forEach((row, x, rows) => {
      // Extending halfway to each neighbouring column keeps a steep line connected.
      const midpoints = [rows[x - 1], rows[x + 1]]
        .filter((other) => Number.isFinite(other))
        .map((other) => (row + other!) / 2);
      const [top, bottom] = [
        Math.min(row, ...midpoints) - LINE_HALF_WIDTH,
        Math.max(row, ...midpoints) + LINE_HALF_WIDTH,
      ];
      for (let y = Math.max(0, Math.floor(top)); y < Math.min(height, bottom); y++) {
        blendPixel(y * width + x, COLOURS[name], Math.min(y + 1, bottom) - Math.max(y, top));
      }
    });
  }
  return { width, height, channels: 3, samples };
}
