import type { Frame } from './frame.ts';
import { gaussian } from './noise.ts';
import type { SceneRandom } from './scene.ts';

/** Lookup table from dB to linear power. */
const [MIN_DB, STEPS_PER_DB, POWER_STEPS] = [-80, 8, 1024];
const POWERS = Float32Array.from({ length: POWER_STEPS }, (_, step) => 10 ** ((MIN_DB + step / STEPS_PER_DB) / 10));

/** Each column reads its noise from one of this many offsets into a shared sequence of deviates. */
const DEVIATE_OFFSET_COUNT = 1 << 14;

/** The mean noise power in each row: `pedestal`, and sometimes horizontal lines of fixed-pattern noise. */
function sampleBackground(height: number, pedestal: number, floorPower: number, random: SceneRandom): Float32Array {
  const powers = new Float32Array(height).fill(pedestal);
  for (let count = random.chanceIfVaried(0.25) ? 1 + random.below(3) : 0; count > 0; count--) {
    const [row, halfWidthRows] = [random.below(height), random.sampleLogUniform(0.6, 25)];
    const peakPower = floorPower * random.sampleUniform(0.2, 1.2);
    for (let y = 0; y < height; y++) powers[y]! += peakPower * gaussian((y - row) / halfWidthRows);
  }
  return powers;
}

/** Converts tissue levels to measured power, with lateral blur, sensitivity roll-off, speckle and additive noise. */
export class Detector {
  /** The result of the last `detect` call, for each row. */
  readonly powers: Float32Array;
  readonly #random: SceneRandom;
  readonly #lateralBlur: number;
  readonly #lateralCorrelation: number;
  readonly #rollOffDbPerRow: number;
  readonly #speckleDb: number;
  readonly #noisePower: number;
  /** Axially correlated. */
  readonly #deviates: Float32Array;
  readonly #background: Float32Array;
  /** State of the lateral IIR filters, for each row. */
  readonly #levels: Float32Array;
  readonly #speckles: Float32Array;
  readonly #noises: Float32Array;

  constructor({ height, scale, isLowSignal, hasHeidelbergDisplay }: Frame, floorDb: number, random: SceneRandom) {
    this.#random = random;
    this.#lateralBlur = Math.min(0.5, Math.exp(-scale.x / random.sampleUniform(4, 14)));
    // Negative in enhanced depth imaging.
    this.#rollOffDbPerRow = (random.sampleUniform(-6, 7) * scale.y) / 2000;
    const framesAveraged = random.chanceIfVaried(isLowSignal ? 0.7 : 0.12)
      ? random.sampleLogUniform(1, 6)
      : random.sampleLogUniform(6, 120);
    this.#speckleDb = Math.min(4.5, (4.6 * random.sampleUniform(0.7, 1.2)) / Math.sqrt(framesAveraged));
    const floorPower = 10 ** (floorDb / 10);
    // Subtracting the mean noise makes some powers negative, which display as black pixels.
    const subtractsMeanNoise = hasHeidelbergDisplay || random.chanceIfVaried(0.15);
    this.#noisePower =
      floorPower * (subtractsMeanNoise ? random.sampleUniform(0.6, 1.8) : Math.min(0.7, 1 / Math.sqrt(framesAveraged)));
    const pedestal = floorPower * (subtractsMeanNoise ? random.sampleUniform(0, 0.7) : 0.8);
    this.#background = sampleBackground(height, pedestal, floorPower, random);

    const axialCorrelation = random.sampleUniform(0, 0.6);
    this.#lateralCorrelation = random.sampleUniform(0, 0.55);
    const innovationSd = Math.sqrt((1 - axialCorrelation ** 2) * (1 - this.#lateralCorrelation ** 2));
    this.#deviates = new Float32Array(DEVIATE_OFFSET_COUNT + height);
    for (let index = 0, deviate = 0; index < this.#deviates.length; index++)
      this.#deviates[index] = deviate = axialCorrelation * deviate + innovationSd * random.bell();

    this.powers = new Float32Array(height);
    this.#levels = new Float32Array(height);
    this.#speckles = new Float32Array(height);
    this.#noises = new Float32Array(height);
  }

  /** Measures one column of `tissueLevels`, in dB, attenuated by `lossDb`. Call it from left to right. */
  detect(tissueLevels: Float32Array, lossDb: number, isFirstColumn: boolean): void {
    // Locals keep the field loads out of the loop, which runs once per pixel.
    const { powers } = this;
    const [levels, speckles, noises] = [this.#levels, this.#speckles, this.#noises];
    const [deviates, background] = [this.#deviates, this.#background];
    const blur = isFirstColumn ? 0 : this.#lateralBlur;
    const correlation = this.#lateralCorrelation;
    const rollOffDb = this.#rollOffDbPerRow;
    const speckleDb = this.#speckleDb;
    const noisePower = this.#noisePower;
    const speckleOffset = this.#random.below(DEVIATE_OFFSET_COUNT) | 0;
    const noiseOffset = this.#random.below(DEVIATE_OFFSET_COUNT) | 0;
    let gainDb = (rollOffDb * powers.length) / 3 - lossDb - MIN_DB;
    for (let y = 0; y < powers.length; y++, gainDb -= rollOffDb) {
      const level = tissueLevels[y]! + blur * (levels[y]! - tissueLevels[y]!);
      const speckle = deviates[speckleOffset + y]! + correlation * speckles[y]!;
      const noise = deviates[noiseOffset + y]! + correlation * noises[y]!;
      levels[y] = level;
      speckles[y] = speckle;
      noises[y] = noise;
      const step = ((level + speckleDb * speckle + gainDb) * STEPS_PER_DB) | 0;
      powers[y] =
        POWERS[step < 0 ? 0 : step < POWER_STEPS ? step : POWER_STEPS - 1]! + background[y]! + noisePower * noise;
    }
  }
}
