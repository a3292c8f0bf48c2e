import type { Plane } from '../imaging/plane.ts';
import type { AScan } from './a-scan.ts';
import { Detector } from './detector.ts';
import { createDisplayCurve, DROPPED_BITS } from './display-curve.ts';
import { gaussian, SmoothNoise } from './noise.ts';
import type { Frame } from './frame.ts';
import type { SceneRandom } from './scene.ts';

/** The noise floor, in dB relative to a bright RPE. */
export function sampleNoiseFloor({ isLowSignal, hasHeidelbergDisplay }: Frame, random: SceneRandom): number {
  if (isLowSignal) return random.sampleUniform(-31, -22);
  return hasHeidelbergDisplay ? random.sampleUniform(-43, -34) : random.sampleUniform(-44, -29);
}

/** In-place forward and backward first-order IIR filter, from index `from` to the end. */
function blurAxially(levels: Float32Array, from: number, feedback: number): void {
  const inputWeight = 1 - feedback;
  let level = levels[from]!;
  for (let index = from; index < levels.length; index++)
    levels[index] = level = inputWeight * levels[index]! + feedback * level;
  for (let index = levels.length - 1; index >= from; index--)
    levels[index] = level = inputWeight * levels[index]! + feedback * level;
}

/** Signal loss per column, in dB, from vignetting, floaters and oblique incidence. */
function sampleLateralLoss({ width, scale }: Frame, slopes: Float32Array, random: SceneRandom): Float32Array {
  const noise = new SmoothNoise(random);
  const [variationDb, tiltLossDb] = [random.sampleUniform(0, 1.5), random.sampleUniform(0, 14)];
  const vignettingDb = [0, 1].map(() => (random.chanceIfVaried(0.2) ? random.sampleUniform(2, 20) : 0));
  const floaterShadow = {
    depth: random.chanceIfVaried(0.12) ? random.sampleUniform(3, 16) : 0,
    x: random.below(width),
    um: random.sampleLogUniform(100, 900),
  };
  return slopes.map((slope, column) => {
    const side = (2 * column) / width - 1;
    const floaterLossDb = floaterShadow.depth * gaussian(((column - floaterShadow.x) * scale.x) / floaterShadow.um);
    return (
      variationDb * noise.sampleCurve(0, (column * scale.x) / 1800) +
      tiltLossDb * slope +
      vignettingDb[side < 0 ? 0 : 1]! * side ** 4 +
      floaterLossDb
    );
  });
}

/**
 * Returns a function that writes one column of `image`; call it from left to right. It applies blur, sensitivity
 * roll-off, the mirror image of tissue above the frame, speckle, noise and the display curve.
 */
export function createRecorder(frame: Frame, image: Plane, floorDb: number, slopes: Float32Array, random: SceneRandom) {
  const { width, height, scale } = frame;
  const { pixels } = image;
  const curve = createDisplayCurve(frame, floorDb, random);
  const losses = sampleLateralLoss(frame, slopes, random);
  const axialBlur = Math.exp(-scale.y / random.sampleUniform(1.8, 5.5));
  const mirrorLoss = random.chance(0.75) ? random.sampleUniform(0, 1) * random.sampleUniform(0, 16) : Infinity;
  const detector = new Detector(frame, floorDb, random);
  const powerBits = new Int32Array(detector.powers.buffer);

  return ({ levels }: AScan, column: number, isMirrored: boolean): void => {
    blurAxially(levels, isMirrored ? 0 : height, axialBlur);
    const frameLevels = levels.subarray(height);
    if (isMirrored) {
      for (let y = 0; y < height; y++) frameLevels[y] = Math.max(frameLevels[y]!, levels[height - 1 - y]! - mirrorLoss);
    }
    detector.detect(frameLevels, losses[column]!, column === 0);
    for (let y = 0, index = column; y < height; y++, index += width)
      pixels[index] = curve[powerBits[y]! >>> DROPPED_BITS]!;
  };
}
