// Negative examples: images that are not OCT scans, in which a network must find no tissue.
import { clamp, createPlane, type Plane, type Size } from '../imaging/plane.ts';
import { fillBox, drawPseudoText } from './drawing.ts';
import { SmoothNoise } from './noise.ts';
import type { SceneRandom } from './scene.ts';

type DrawPattern = (image: Plane, random: SceneRandom) => void;

function fillEllipse(image: Plane, x: number, y: number, radiusX: number, radiusY: number, grey: number): void {
  for (let row = Math.max(0, Math.ceil(y - radiusY)); row < Math.min(image.height, y + radiusY); row++) {
    const halfWidth = radiusX * Math.sqrt(Math.max(0, 1 - ((row - y) / radiusY) ** 2));
    fillBox(image, x - halfWidth, row, 2 * halfWidth, 1, grey);
  }
}

/** The dead leaves model: occluding shapes with a power-law size distribution have the statistics of a photograph. */
const drawDeadLeaves: DrawPattern = (image, random) => {
  const [aspectRatio, greyExponent] = [random.sampleLogUniform(0.5, 8), random.sampleUniform(0.6, 2.5)];
  const count = random.sampleLogUniform(10, 1500);
  for (let order = 1; order < count; order++) {
    const size = (image.width / 2 / order ** 0.6) * random.uniform(0.3, 1.5);
    const [x, y, grey] = [random.below(image.width), random.below(image.height), 255 * random.next() ** greyExponent];
    if (random.chance(0.6)) fillEllipse(image, x, y, size * aspectRatio, size, grey);
    else fillBox(image, x, y, size * aspectRatio, size, grey);
  }
};

/** Parallel bands, which are layered like a retina. */
const drawBands: DrawPattern = (image, random) => {
  const noise = new SmoothNoise(random);
  const [amplitude, slope, thickness] = [
    random.sampleUniform(0, 40),
    random.within(0.3),
    random.sampleLogUniform(3, 120),
  ];
  const from = random.chance(0.5) ? -100 : random.below(image.height);
  const to = random.chance(0.5) ? image.height + 100 : from + random.uniform(20, 250);
  for (let top = from; top < to;) {
    const [rows, grey] = [thickness * random.uniform(0.3, 2), random.below(256)];
    for (let x = 0; x < image.width; x++)
      fillBox(image, x, top + slope * (x - image.width / 2) + amplitude * noise.sampleCurve(0, x / 200), 1, rows, grey);
    top += rows;
  }
};

const drawFundus: DrawPattern = (image, random) => {
  const { width, height } = image;
  const [backgroundGrey, radius] = [
    random.uniform(60, 190),
    random.chance(0.5) ? height * random.uniform(0.4, 0.6) : 2 * width,
  ];
  const [discX, discY] = [width * random.uniform(0.15, 0.85), height * random.uniform(0.35, 0.65)];
  fillBox(image, 0, 0, width, height, 0);
  fillEllipse(image, width / 2, height / 2, radius, radius, backgroundGrey);
  fillEllipse(image, discX, discY, height / 12, height / 11, backgroundGrey * random.uniform(0.3, 1.3));
  for (let vessel = 0; vessel < 14; vessel++) {
    const [curvature, grey] = [random.within(0.012), backgroundGrey * random.uniform(0.4, 0.8)];
    let [x, y, heading] = [discX, discY, random.within(Math.PI)];
    for (let vesselRadius = random.uniform(2, 6); vesselRadius > 0.8; vesselRadius *= 0.994) {
      heading += curvature + random.within(0.12);
      fillEllipse(image, (x += 2 * Math.cos(heading)), (y += 2 * Math.sin(heading)), vesselRadius, vesselRadius, grey);
    }
  }
};

const drawTextPage: DrawPattern = (image, random) => {
  const [size, textGrey] = [random.logUniform(6, 30), image.pixels[0]! > 127 ? 0 : 255];
  for (let y = 10; y < image.height; y += size * random.uniform(1.4, 3))
    drawPseudoText(image, random.below(60), y, random.below(image.width / size), size, textGrey, random);
};

const PATTERNS: DrawPattern[] = [
  drawDeadLeaves,
  drawDeadLeaves,
  drawDeadLeaves,
  drawBands,
  drawBands,
  drawFundus,
  drawTextPage,
  () => {},
];

/** Adds three octaves of smooth noise, and white noise. */
function addNoise({ width, height, pixels }: Plane, random: SceneRandom): void {
  const octaves = [120, 30, 8].map((size) => ({
    noise: new SmoothNoise(random),
    scaleX: size * random.sampleLogUniform(0.5, 5),
    scaleY: size * random.sampleLogUniform(0.5, 2),
    strength: random.chance(0.7) ? random.sampleLogUniform(1, 40) : 0,
  }));
  const offsets = new Float32Array(height);
  const whiteNoiseSd = random.chance(0.75) ? random.sampleLogUniform(1, 70) : 0;
  for (let x = 0; x < width; x++) {
    offsets.fill(0);
    for (const { noise, scaleX, scaleY, strength } of octaves) {
      const values = noise.sampleColumn(x / scaleX, 0, 1 / scaleY, height);
      for (let y = 0; y < height; y++) offsets[y]! += strength * values[y]!;
    }
    for (let y = 0, index = x; y < height; y++, index += width)
      pixels[index] = clamp(pixels[index]! + whiteNoiseSd * random.bell() + offsets[y]!, 0, 255);
  }
}

export function renderNonEyeImage(size: Size, random: SceneRandom): Plane {
  const image = createPlane(size);
  image.pixels.fill([0, 255, random.below(60), random.below(256)][random.below(4)]!);
  PATTERNS[random.below(PATTERNS.length)]!(image, random);
  addNoise(image, random);
  return image;
}
