import { createPlane, type Plane } from '../imaging/plane.ts';
import { FOVEA, FOVEA_KNOWN, NO_TISSUE, VESSELS_KNOWN } from '../choroid/labels.ts';
import { AScan } from './a-scan.ts';
import { sampleAnatomy, type Anatomy } from './anatomy.ts';
import { createDeepTissuePainter } from './deep-tissue.ts';
import { sampleNoiseFloor, createRecorder } from './device.ts';
import { addDisc } from './disc.ts';
import { addDisease } from './disease.ts';
import { addMyopia } from './myopia.ts';
import { positionEyeInFrame } from './eye-wall.ts';
import { createRetinaPainter } from './retina.ts';
import type { Frame } from './frame.ts';
import type { SceneRandom } from './scene.ts';
import { createVitreousPainter } from './vitreous.ts';

/** Size of the fovea label, a box whose lower edge is BM, in micrometres. */
const FOVEA_BOX = { halfWidth: 150, height: 170 };
/** The fovea is labelled present below the first offset, absent above the second, and unknown between them. */
const FOVEA_OFFSET_LIMITS_UM = [120, 380] as const;

/** Samples a circle around the disc, a line through the disc, or a line across the macula. */
function sampleScanPath(
  { width, scale, isSweptSource }: Frame,
  random: SceneRandom,
): { isCircle: boolean; discX?: number; fovea?: Anatomy['fovea'] } {
  const span = width * scale.x;
  const discFoveaOffset = random.sampleSign() * random.sampleUniform(3900, 5200);
  if (random.chanceIfVaried(0.07)) return { isCircle: true };
  if (random.chanceIfVaried(isSweptSource ? 0.45 : 0.07)) {
    const discX = random.within(0.2 * span);
    return {
      isCircle: false,
      discX,
      fovea: random.chance(0.3) ? { x: discX + discFoveaOffset, offsetUm: random.uniform(0, 900) } : undefined,
    };
  }
  const x = random.within(random.chanceIfVaried(0.3) ? 0.45 * span : 0.1 * span);
  const offsetUm = random.chanceIfVaried(0.3) ? random.sampleLogUniform(200, 3000) : 0;
  return {
    isCircle: false,
    fovea: { x, offsetUm },
    discX: random.chanceIfVaried(0.55) ? x + discFoveaOffset : undefined,
  };
}

function labelFovea(aScan: AScan, { fovea, x, bm }: Anatomy, column: number): number {
  if (!fovea || fovea.offsetUm > FOVEA_OFFSET_LIMITS_UM[1]) return FOVEA_KNOWN;
  const foveaDistance = Math.abs(x[column]! - fovea.x);
  if (fovea.offsetUm > FOVEA_OFFSET_LIMITS_UM[0]) return foveaDistance < 2 * FOVEA_BOX.halfWidth ? 0 : FOVEA_KNOWN;
  if (foveaDistance < FOVEA_BOX.halfWidth) {
    for (let index = aScan.getIndexAt(bm[column]! - FOVEA_BOX.height); index < aScan.getIndexAt(bm[column]!); index++)
      aScan.labels[index]! |= FOVEA;
  }
  return FOVEA_KNOWN;
}

/** `createRandom` returns an independent random stream for each named part of the scene. */
export function renderEye(frame: Frame, createRandom: (part: string) => SceneRandom): { image: Plane; labels: Plane } {
  const { width, height, scale } = frame;
  const random = createRandom('course');
  const { isCircle, discX, fovea } = sampleScanPath(frame, random);
  const isMyopic = random.chanceIfVaried(discX !== undefined && frame.isSweptSource ? 0.65 : fovea ? 0.12 : 0.3);
  const anatomy = sampleAnatomy(frame, fovea, isCircle, createRandom('anatomy'));
  if (isMyopic) addMyopia(anatomy, createRandom('myopia'));
  addDisease(anatomy, createRandom('disease'));
  const slopes = positionEyeInFrame(anatomy, frame, discX, isMyopic, createRandom('posture'));
  if (discX !== undefined) addDisc(anatomy, discX, isMyopic, createRandom('disc'));

  const [image, labels] = [createPlane(frame), createPlane(frame)];
  const floorDb = sampleNoiseFloor(frame, random);
  const darkLevel = floorDb + random.sampleUniform(-7, -1);
  const paintVitreous = createVitreousPainter(anatomy, darkLevel, createRandom('vitreous'));
  const paintRetina = createRetinaPainter(anatomy, darkLevel, createRandom('retina'));
  const paintDeepTissue = createDeepTissuePainter(anatomy, frame, createRandom('deep tissue'));
  const recordColumn = createRecorder(frame, image, floorDb, slopes, createRandom('device'));

  const aScan = new AScan(height, scale.y);
  const { pixels } = labels;
  for (let column = 0; column < width; column++) {
    paintVitreous(aScan, column);
    const { ilm, shadow } = paintRetina(aScan, column);
    if (Number.isNaN(anatomy.discSurface[column])) paintDeepTissue(aScan, column, shadow);
    const bottom = anatomy.bm[column]! + anatomy.choroid[column]!;
    if (bottom < 0 || ilm > height * scale.y) aScan.labels.fill(NO_TISSUE);
    const knownFlags = VESSELS_KNOWN | labelFovea(aScan, anatomy, column);
    for (let y = 0, index = column; y < height; y++, index += width)
      pixels[index] = aScan.labels[height + y]! | knownFlags;
    recordColumn(aScan, column, ilm < 0);
  }
  return { image, labels };
}
