import { decodePicture, encodeJpeg } from '../formats/picture.ts';
import type { Scale } from '../formats/scale.ts';
import { createPlane, type Plane, type Size } from '../imaging/plane.ts';
import type { Random } from '../util/random.ts';
import { NO_TISSUE } from '../choroid/labels.ts';
import { unprocessedScan, type Scan } from '../choroid/scan.ts';
import { renderEye } from './eye.ts';
import { addExportArtefacts } from './export-artefacts.ts';
import { sampleFrame } from './frame.ts';
import { renderNonEyeImage } from './non-eye-image.ts';
import { SceneRandom, type Variety } from './scene.ts';

function flipVertically({ width, height, pixels }: Plane): Plane {
  const flipped = createPlane({ width, height });
  for (let y = 0; y < height; y++)
    flipped.pixels.set(pixels.subarray(y * width, (y + 1) * width), (height - 1 - y) * width);
  return flipped;
}

/** An image with its labels. `spacingUm` is absent if the image shows no eye. */
interface Rendering {
  image: Plane;
  labels: Plane;
  spacingUm?: Scale;
}

function labelAsNoTissue(image: Plane): Rendering {
  const labels = createPlane(image);
  labels.pixels.fill(NO_TISSUE);
  return { image, labels };
}

/** Simulates a B-scan with exact labels for the layers, the vessels and the fovea, and its true pixel spacing. */
export async function simulateScan(size: Size, random: Random, variety: Variety = 'plain'): Promise<Scan> {
  const createRandom = (part: string) => new SceneRandom(random, part, variety);
  const pictureRandom = createRandom('picture');

  function renderScan(): Rendering {
    const frame = sampleFrame(size, pictureRandom);
    return { ...renderEye(frame, createRandom), spacingUm: frame.scale };
  }

  const { image, labels, spacingUm } = pictureRandom.chanceIfVaried(0.05)
    ? labelAsNoTissue(
        pictureRandom.chance(0.35) ? flipVertically(renderScan().image) : renderNonEyeImage(size, pictureRandom),
      )
    : renderScan();
  addExportArtefacts(image, labels, pictureRandom);
  if (pictureRandom.chanceIfVaried(0.2)) {
    const quality = Math.round(pictureRandom.sampleUniform(30, 92));
    image.pixels.set(
      (await decodePicture(await encodeJpeg({ ...size, channels: 1, samples: image.pixels }, quality))).samples,
    );
  }
  return { ...unprocessedScan(image, labels), ...(spacingUm && { spacingUm }) };
}
