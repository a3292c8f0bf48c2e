import { inspect } from 'node:util';
import { PATCH_CLASSES } from '../choroid/boundary-patches.ts';
import { createLabelMap } from '../choroid/label-map.ts';
import { CHOROID, isIn, RETINA, VESSEL } from '../choroid/labels.ts';
import { drawOverlay } from '../choroid/overlay.ts';
import { getProbabilityMaps } from '../choroid/probability-maps.ts';
import type { Prediction, Scan, Segmentation } from '../choroid/scan.ts';
import { mapToReadGrid } from '../choroid/transforms.ts';
import { loadScan } from '../datasets/load-scan.ts';
import type { ScanReference } from '../datasets/scan-reference.ts';
import type { Thumbnail } from '../formats/contact-sheet.ts';
import type { Picture } from '../formats/picture.ts';
import type { FailedItem, Item, Port } from '../graphs/stage.ts';
import { createPlane, cropPlane, type Plane } from '../imaging/plane.ts';
import type { Batch } from '../models/training/batch.ts';
import * as ports from '../stages/ports.ts';
import { getErrorMessage } from '../util/errors.ts';

const TINTS = { retina: [86, 180, 233], choroid: [213, 94, 0], vessels: [204, 121, 167] } as const;
const MAX_OPACITY = 0.3;

/** The strength of each tint, from 0 to 1. */
type TintWeights = Partial<Record<keyof typeof TINTS, number>>;

function drawTinted({ width, height, pixels }: Plane, getWeights: (pixelIndex: number) => TintWeights): Picture {
  const samples = new Uint8Array(3 * pixels.length);
  pixels.forEach((grey, pixelIndex) => {
    const offset = 3 * pixelIndex;
    samples.fill(grey, offset, offset + 3);
    const weights = getWeights(pixelIndex);
    for (const [name, tint] of Object.entries(TINTS)) {
      const opacity = MAX_OPACITY * (weights[name as keyof typeof TINTS] ?? 0);
      if (opacity > 0)
        tint.forEach(
          (level, channel) => (samples[offset + channel]! += opacity * (level - samples[offset + channel]!)),
        );
    }
  });
  return { width, height, channels: 3, samples };
}

const drawLabels = ({ image, labels }: Pick<Scan, 'image' | 'labels'>): Picture =>
  drawTinted(image, (pixelIndex) => {
    const label = labels?.pixels[pixelIndex] ?? 0;
    const choroidWeight = Number(isIn(label, CHOROID));
    return { retina: Number(isIn(label, RETINA)), [label & VESSEL ? 'vessels' : 'choroid']: choroidWeight };
  });

function drawPrediction(prediction: Prediction): Picture {
  const { image, edges, width, height } = prediction;
  const probabilities = getProbabilityMaps(prediction);
  const [retina, choroid, vessels] = edges
    ? [edges.ilm, edges.csi, edges.bm]
    : [probabilities.retina, probabilities.choroid, probabilities.vessels];
  const getProbability = (map: Plane | undefined, pixelIndex: number) => (map?.pixels[pixelIndex] ?? 0) / 255;
  return drawTinted(image ?? createPlane({ width, height }), (pixelIndex) => ({
    retina: getProbability(retina, pixelIndex),
    choroid: getProbability(choroid, pixelIndex),
    vessels: getProbability(vessels, pixelIndex),
  }));
}

function drawSegmentation(segmentation: Segmentation): Picture {
  const { prediction, boundaries } = segmentation;
  const background = prediction?.image
    ? mapToReadGrid(prediction).mapPlane(prediction.image)
    : createPlane(segmentation);
  return drawOverlay(background, boundaries, createLabelMap(segmentation));
}

function* generateBatchThumbnails(key: string, { count, width, height, images, labels }: Batch): Generator<Thumbnail> {
  for (let index = 0; index < count; index++) {
    const getPlane = (bytes: Uint8Array) => ({
      width,
      height,
      pixels: bytes.subarray(index * width * height, (index + 1) * width * height),
    });
    const image = getPlane(images);
    yield labels.length === count
      ? { caption: `${key}: ${PATCH_CLASSES[labels[index]!]}`, picture: drawLabels({ image }) }
      : { caption: `batch of ${key}: ${index}`, picture: drawLabels({ image, labels: getPlane(labels) }) };
  }
}

const loadThumbnail = (caption: string, reference: ScanReference): Promise<Thumbnail> =>
  loadScan(reference).then(
    (scan) => ({ caption, picture: drawLabels(scan) }),
    (error) => ({ caption, text: getErrorMessage(error) }),
  );

/** Draws an item of `itemPort`, with labels or probabilities as tints. An item without pixels is shown as text. */
export async function* generateThumbnails(item: Item<unknown> | FailedItem, itemPort: Port): AsyncGenerator<Thumbnail> {
  const { key: caption } = item;
  if ('failure' in item) return yield { caption, text: item.failure.message };
  const getValueAs = <T>(port: Port<T>) => (port.name === itemPort.name ? (item.value as T) : undefined);
  const scan = getValueAs(ports.scans);
  const crop = getValueAs(ports.crops);
  const reference = getValueAs(ports.references);
  const prediction = getValueAs(ports.predictions);
  const segmentation = getValueAs(ports.segmentations);
  const dataset = getValueAs(ports.dataset);
  const batch = getValueAs(ports.batches) ?? getValueAs(ports.patchSets);

  if (scan?.tiles) {
    for (const { image, left, top } of scan.tiles)
      yield { caption: `${caption}: ${left},${top}`, picture: drawLabels({ image }) };
  } else if (scan) yield { caption, picture: drawLabels(scan) };
  else if (crop) {
    const { image, labels } = crop.scan;
    const applyCrop = (plane: Plane) => cropPlane(plane, crop.rectangle);
    yield { caption, picture: drawLabels({ image: applyCrop(image), labels: labels && applyCrop(labels) }) };
  } else if (reference) yield loadThumbnail(caption, reference);
  else if (dataset) {
    for (const entry of dataset.entries) yield loadThumbnail(`${entry.key} (${entry.part})`, entry.reference);
  } else if (batch) yield* generateBatchThumbnails(caption, batch);
  else if (prediction) yield { caption, picture: drawPrediction(prediction) };
  else if (segmentation) yield { caption, picture: drawSegmentation(segmentation) };
  else yield { caption, text: inspect(item.value, { maxArrayLength: 3, breakLength: Infinity, compact: true }) };
}
