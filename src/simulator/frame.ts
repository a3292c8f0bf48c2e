import type { Scale } from '../formats/scale.ts';
import type { Size } from '../imaging/plane.ts';
import type { SceneRandom } from './scene.ts';

/** Field of view of a plain scan, independent of its size in pixels. */
const PLAIN_FIELD_UM = { x: 8800, y: 1920 };

/**
 * Each device's share of the scans, its ranges of pixel spacing in micrometres after downsampling for the network,
 * and the probabilities of a swept source and of Heidelberg's display.
 */
const DEVICES = [
  { share: 0.32, x: [10.5, 12.5], y: [3.7, 4], swept: 0, heidelberg: 0.75 }, // Spectralis, 30 degrees
  { share: 0.1, x: [7, 20], y: [3.7, 4], swept: 0, heidelberg: 0.6 }, // Spectralis, other fields
  { share: 0.11, x: [16, 36], y: [4.4, 6], swept: 1, heidelberg: 0 }, // wide swept-source scans
  { share: 0.11, x: [9, 26], y: [3.6, 5.6], swept: 1, heidelberg: 0 }, // other swept-source scans
  { share: 0.18, x: [7, 18], y: [3.6, 4.2], swept: 0, heidelberg: 0 }, // Cirrus
  { share: 0.1, x: [5, 16], y: [2.2, 3.4], swept: 0.3, heidelberg: 0 }, // fine pixels, and enlarged exports
  { share: 0.08, x: [5, 26], y: [3, 8.5], swept: 0.2, heidelberg: 0 }, // screenshots and figures
] as const;

/** The geometry and the acquisition mode of one B-scan. */
export interface Frame extends Size {
  scale: Scale;
  /** A wavelength of 1050 nm, which melanin attenuates less than the usual 850 nm. */
  isSweptSource: boolean;
  /** The mean noise is subtracted and the fourth root of the power is shown. */
  hasHeidelbergDisplay: boolean;
  /** A pigmented eye with a high noise floor: the CSI is invisible unless the choroid is thin. */
  isLowSignal: boolean;
}

export function sampleFrame({ width, height }: Size, random: SceneRandom): Frame {
  if (!random.isVaried) {
    const scale = { x: PLAIN_FIELD_UM.x / width, y: PLAIN_FIELD_UM.y / height };
    return { width, height, scale, isSweptSource: false, hasHeidelbergDisplay: false, isLowSignal: false };
  }
  let quantile = random.next();
  const { x, y, swept, heidelberg } = DEVICES.find(({ share }) => (quantile -= share) < 0) ?? DEVICES[0];
  const [isSweptSource, hasHeidelbergDisplay] = [random.chance(swept), random.chance(heidelberg)];
  return {
    width,
    height,
    scale: { x: random.logUniform(x[0], x[1]), y: random.logUniform(y[0], y[1]) },
    isSweptSource,
    hasHeidelbergDisplay,
    isLowSignal: random.chance(isSweptSource ? 0.03 : hasHeidelbergDisplay ? 0.06 : 0.17),
  };
}
