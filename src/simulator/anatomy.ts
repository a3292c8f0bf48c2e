import { sampleChoroidThickness } from './choroid-thickness.ts';
import { gaussian, smoothstep, SmoothNoise } from './noise.ts';
import type { Frame } from './frame.ts';
import type { SceneRandom } from './scene.ts';

/**
 * From the ILM down to BM. Thickness is in micrometres, and level in decibels below a bright RPE. `inner` layers thin
 * out in the foveal pit. `fluid`, `deposit` and `cleft` have no thickness in a healthy eye.
 */
const LAYERS = {
  nerveFibres: { inner: true, thickness: [6, 40], level: [-13, -1] },
  ganglionCells: { inner: true, thickness: [14, 42], level: [-20, -14] },
  innerPlexiform: { inner: true, thickness: [24, 40], level: [-16, -11] },
  innerNuclear: { inner: true, thickness: [22, 36], level: [-23, -18] },
  outerPlexiform: { inner: true, thickness: [16, 32], level: [-18, -12] },
  outerNuclear: { inner: false, thickness: [40, 80], level: [-26, -20] },
  limitingMembrane: { inner: false, thickness: [5, 9], level: [-20, -11] },
  myoid: { inner: false, thickness: [10, 18], level: [-23, -16] },
  ellipsoid: { inner: false, thickness: [11, 18], level: [-7, 2] },
  outerSegments: { inner: false, thickness: [7, 18], level: [-15, -5] },
  tips: { inner: false, thickness: [7, 16], level: [-8, 0] },
  gap: { inner: false, thickness: [1, 7], level: [-9, -2] },
  fluid: { inner: false, thickness: [0, 0], level: [-36, -24] },
  epithelium: { inner: false, thickness: [13, 24], level: [-3, 1] },
  deposit: { inner: false, thickness: [0, 0], level: [-16, -6] },
  cleft: { inner: false, thickness: [0, 0], level: [-32, -20] },
  bruch: { inner: false, thickness: [3, 6], level: [-6, 0] },
} as const;

export type LayerName = keyof typeof LAYERS;
export const LAYER_NAMES = Object.keys(LAYERS) as LayerName[];
/** The layers from `first` to `last`, inclusive. */
export const getLayerRange = (first: LayerName, last: LayerName): LayerName[] =>
  LAYER_NAMES.slice(LAYER_NAMES.indexOf(first), LAYER_NAMES.indexOf(last) + 1);

export const REFLECTING_BANDS = getLayerRange('ellipsoid', 'gap');

/** Each array has a value for each column. Lengths are in micrometres, and depths count from the top of the image. */
export interface Anatomy {
  /** Lateral position, relative to the scan centre. */
  x: Float32Array;
  bm: Float32Array;
  /** Choroid thickness; 0 where there is no choroid, as in the optic disc. */
  choroid: Float32Array;
  layers: Record<LayerName, { thickness: Float32Array; level: Float32Array }>;
  /** Depth of the optic disc surface, where nerve tissue replaces all layers; NaN outside the disc. */
  discSurface: Float32Array;
  /** Attenuation of all tissue below BM. Negative values are hypertransmission. */
  attenuationDb: Float32Array;
  /** Cyst density in the nuclear layers, from 0 to 1. */
  cysts: Float32Array;
  /** Loss of contrast between the retinal layers, from 0 to 1. */
  disorder: Float32Array;
  pattern: 'line' | 'circle';
  /** The retina, RPE and sclera are thinned as well as the choroid. */
  isHighlyMyopic: boolean;
  /** `offsetUm` is the distance from the fovea to the scan line. */
  fovea?: { x: number; offsetUm: number };
}

/** Samples a healthy retina and choroid, with a flat BM at depth 0. */
export function sampleAnatomy(
  { width, scale }: Frame,
  fovea: Anatomy['fovea'],
  isCircle: boolean,
  random: SceneRandom,
): Anatomy {
  const x = Float32Array.from({ length: width }, (_, column) => (column + 0.5 - width / 2) * scale.x);
  const noise = new SmoothNoise(random);
  const foveaDistances = x.map((xUm) => (fovea ? Math.hypot(xUm - fovea.x, fovea.offsetUm) : 4000));
  const pit = {
    radius: random.sampleUniform(300, 680),
    depth: random.chanceIfVaried(0.2) ? random.sampleUniform(0.6, 0.9) : random.sampleUniform(0.9, 1.08),
    shape: random.sampleUniform(1.5, 2.6),
  };
  const pitDepths = foveaDistances.map((r) => Math.min(0.995, pit.depth * Math.exp(-((r / pit.radius) ** pit.shape))));
  const rimGain = random.sampleUniform(0.3, 0.8);
  const thicknessScale = random.chanceIfVaried(0.15)
    ? random.sampleUniform(0.55, 0.85)
    : random.sampleUniform(0.85, 1.2);
  const innerLevel = random.chanceIfVaried(0.1) ? random.sampleUniform(-9, -3) : random.sampleUniform(-3, 5);
  const contrast = random.sampleUniform(0.6, 1.15);
  const nerveSide = random.within(1);
  const nerveBundles = isCircle ? random.sampleUniform(40, 120) : random.sampleUniform(0, 70);
  // Photoreceptors are waveguides: their reflectance falls with oblique incidence and with age.
  const photoreceptorLoss = random.chanceIfVaried(0.35) ? random.sampleUniform(0, 9) : 0;
  const coneLength = random.sampleUniform(0.4, 1.6);

  function getThicknessFactor(name: LayerName, column: number): number {
    const r = foveaDistances[column]!;
    if (name === 'ganglionCells') return 1 + 2 * rimGain * gaussian((r - 1100) / 1000);
    if (name === 'innerNuclear' || name === 'innerPlexiform') return 1 + 0.5 * rimGain * gaussian((r - 1000) / 1100);
    if (name === 'outerNuclear') return 1 + 0.25 * gaussian(r / 1800) + 0.55 * gaussian(r / 450);
    return name === 'outerSegments' ? 1 + coneLength * gaussian(r / 260) : 1;
  }

  function getNerveFibreThickness(column: number, minThickness: number): number {
    const side = 0.5 + 0.5 * nerveSide * Math.tanh((x[column]! - (fovea?.x ?? 0)) / 1200);
    const bundles = Math.max(0, 1 + 0.45 * noise.sampleCurve(30, x[column]! / 1700));
    return (
      minThickness + nerveBundles * (isCircle ? 1 : 1.6 * side) * bundles * smoothstep(foveaDistances[column]! / 3500)
    );
  }

  const layers = LAYER_NAMES.map((name, curveIndex) => {
    const { inner, thickness, level } = LAYERS[name];
    const isNeural = inner || name === 'outerNuclear';
    const meanThickness = random.sampleRange(thickness) * (isNeural ? thicknessScale : 1);
    const sampledLevel = random.sampleRange(level);
    const baseLevel = isNeural
      ? -17 + (sampledLevel + 17) * contrast + innerLevel
      : sampledLevel - (REFLECTING_BANDS.includes(name) ? photoreceptorLoss : 0);
    const roughness = isNeural ? random.sampleUniform(0.02, 0.12) : 0.05;
    return [
      name,
      {
        thickness: x.map((xUm, column) => {
          const smoothThickness =
            name === 'nerveFibres'
              ? getNerveFibreThickness(column, meanThickness)
              : meanThickness * getThicknessFactor(name, column);
          const ripple =
            noise.sampleCurve(curveIndex, xUm / 1100) + 0.35 * noise.sampleCurve(curveIndex + 16, xUm / 130);
          return smoothThickness * (1 + roughness * ripple) * (inner ? 1 - pitDepths[column]! : 1);
        }),
        level: x.map((xUm) => baseLevel + 0.8 * noise.sampleCurve(curveIndex + 32, xUm / 700)),
      },
    ];
  });

  const createZeros = () => new Float32Array(width);
  return {
    x,
    bm: createZeros(),
    choroid: sampleChoroidThickness(x, fovea?.x, random),
    layers: Object.fromEntries(layers),
    discSurface: createZeros().fill(NaN),
    attenuationDb: createZeros(),
    cysts: createZeros(),
    disorder: createZeros(),
    pattern: isCircle ? 'circle' : 'line',
    isHighlyMyopic: false,
    fovea,
  };
}

export const getRetinaThickness = ({ layers }: Anatomy, column: number, names = LAYER_NAMES): number =>
  names.reduce((total, name) => total + layers[name].thickness[column]!, 0);

export function scaleLayers({ layers }: Anatomy, column: number, names: LayerName[], factor: number): void {
  for (const name of names) layers[name].thickness[column]! *= factor;
}
