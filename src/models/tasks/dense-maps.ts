import * as tf from '@tensorflow/tfjs-core';
import { CHOROID, REGIONS, RETINA, type Target } from '../../choroid/labels.ts';
import { computeValidationDice } from '../../choroid/metrics.ts';
import { getScanGrid, type Scan } from '../../choroid/scan.ts';
import { averageWithMirrored, cropPlaneMirrored, padOrCropPlane, type Plane } from '../../imaging/plane.ts';
import { blendTiles } from '../../imaging/tiles.ts';
import { RunError } from '../../util/errors.ts';
import { runWithMirrorAveraging } from '../inference/mirror-averaging.ts';
import { getPaddingMultiple, roundSizeUp } from '../inference/padding.ts';
import { DENSE_HEADS, sliceRegionChannel } from './dense-heads.ts';
import type { NetworkRunner, Task, TaskPrediction } from './task.ts';

/** Pads `image` at the bottom and right to multiples of `multiple`, runs it, and crops each result to its size. */
async function runPadded(runner: NetworkRunner, image: Plane, multiple: number): Promise<Plane[]> {
  const { width, height } = roundSizeUp(image, multiple);
  const results = await runner.run(padOrCropPlane(image, { width, height }).pixels, [1, height, width, 1]);
  return results.map((pixels) => padOrCropPlane({ width, height, pixels }, image));
}

/** The default task: a probability map of the input's size for each of `targets`. */
export function createDenseTask({ targets, multiple }: { targets: readonly Target[]; multiple: number }): Task {
  async function predict(runner: NetworkRunner, { image, tiles, preprocessing }: Scan): Promise<TaskPrediction> {
    const runImage = (input: Plane, paddingMultiple: number) =>
      runWithMirrorAveraging(preprocessing, input, {
        run: (plane) => runPadded(runner, plane, paddingMultiple),
        mirror: (plane) => cropPlaneMirrored(plane, { ...plane, left: 0, top: 0 }),
        async average(...passes) {
          const [maps, mirroredMaps] = await Promise.all(passes);
          return maps.map((map, index) => averageWithMirrored(map, mirroredMaps[index]!));
        },
      });
    const toPrediction = (maps: Plane[]) => ({
      probabilities: Object.fromEntries(targets.map((target, index) => [target, maps[index]])),
    });
    if (!tiles) return toPrediction(await runImage(image, getPaddingMultiple(multiple)));

    const tileMaps = await Promise.all(tiles.map((tile) => runImage(tile.image, multiple)));
    const blendTarget = (targetIndex: number) =>
      blendTiles(
        tiles.map((tile, tileIndex) => ({ ...tile, image: tileMaps[tileIndex]![targetIndex]! })),
        image,
      );
    return toPrediction(targets.map((_, targetIndex) => blendTarget(targetIndex)));
  }

  return {
    heads: DENSE_HEADS,
    classNames: REGIONS,
    scoreName: 'Dice',
    allowsConcurrentScans: true,
    getLabelShape: (imageShape) => imageShape,

    assertValidBatch({ labels, images }) {
      if (labels.length === images.length) return;
      throw new RunError(
        `This network needs a label for each pixel, but the batch has ${labels.length} labels for ${images.length} pixels. Train it with train.graph.json.`,
      );
    },

    decode: (logits) =>
      targets.map((target) => {
        const head = target === 'retina' ? undefined : logits[target];
        if (head) return tf.sigmoid(head);
        return sliceRegionChannel(tf.softmax(logits.regions!), target === 'retina' ? RETINA : CHOROID);
      }),

    describeExportOutputs: (shape) => targets.map((name) => ({ name, shape, meaning: "Each pixel's probability." })),

    predict,

    async validate(runner, scan, labels) {
      const prediction = { ...(await predict(runner, scan)), ...getScanGrid(scan), image: scan.image };
      return { score: computeValidationDice(prediction, labels), prediction };
    },
  };
}
