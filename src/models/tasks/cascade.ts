import * as tf from '@tensorflow/tfjs-core';
import { DEFAULT_COSTS, findBoundaries, scaleCosts } from '../../choroid/find-boundaries.ts';
import type { Target } from '../../choroid/labels.ts';
import { computeValidationDice } from '../../choroid/metrics.ts';
import { getScanGrid, type Scan } from '../../choroid/scan.ts';
import { computeBaseline, computeStripOffsets, extractStripImage, STRIP_ROWS } from '../../choroid/strip/flatten.ts';
import { CASCADE_WIDTH_MULTIPLE } from '../../choroid/strip/training-patch.ts';
import { mapToSource } from '../../choroid/transforms.ts';
import { RunError } from '../../util/errors.ts';
import { completeLogits, computeStripRegions } from './cascade-logits.ts';
import { COLUMN_HEADS } from './column-distributions.ts';
import { DENSE_HEADS } from './dense-heads.ts';
import { createDenseTask } from './dense-maps.ts';
import { sumHeadLosses, type NetworkRunner, type Task, type TaskPrediction } from './task.ts';

/** The first network sees the means of pairs of columns. */
export const RETINA_SHRINK_FACTOR = { x: 2, y: 1 };
export const RETINA_COSTS = scaleCosts(DEFAULT_COSTS, RETINA_SHRINK_FACTOR.x);

/** The first network has the easier task. It trains on this fraction of a batch, but on at least `count` patches. */
const RETINA_PATCHES = { fraction: 0.25, count: 3 };

/** Splits a batch of stacked planes, or their labels, into the inputs of the two networks. */
export function splitStackedPlanes<T extends tf.Tensor>(stacked: T): [strips: T, patches: T] {
  const batchSize = stacked.shape[0]!;
  const patchCount = Math.min(
    batchSize,
    Math.max(RETINA_PATCHES.count, Math.ceil(RETINA_PATCHES.fraction * batchSize)),
  );
  return [
    tf.slice(stacked, [0, 0, 0, 0], [-1, STRIP_ROWS.total, -1, -1]),
    tf.slice(stacked, [0, STRIP_ROWS.total, 0, 0], [patchCount, -1, -1, -1]),
  ];
}

/** Keeps one label of each pair of columns: the left in even rows and the right in odd ones, so that no line moves. */
function halveLabelColumns(labels: tf.Tensor): tf.Tensor {
  const [batch, height, width] = labels.shape as [number, number, number];
  const selection = Array.from({ length: height }, (_, row) => [[1 - (row % 2), row % 2]]);
  return tf.sum(tf.mul(tf.reshape(labels, [batch, height, width / 2, 2]), [selection]), 3, true);
}

export function createCascadeTask(targets: readonly Target[], multiple: number): Task {
  /** The targets of the first network, in the order of its results. */
  const retinaTargets = targets.filter((target) => target !== 'vessels');

  async function predict(runner: NetworkRunner, { image, preprocessing }: Scan): Promise<TaskPrediction> {
    const { width, height } = image;
    if (width % CASCADE_WIDTH_MULTIPLE !== 0 || height % multiple !== 0) {
      throw new RunError(
        `A strip-cascade needs the standardize step, but the scan of ${width} x ${height} has ${JSON.stringify(preprocessing)}.`,
      );
    }
    const maps = await runner.getPart('retina').run(image.pixels, [1, height, width, 1]);
    const mapSize = { width: width / RETINA_SHRINK_FACTOR.x, height };
    const retina = {
      ...mapSize,
      transforms: [{ kind: 'shrink' as const, inputSize: { width, height }, factor: RETINA_SHRINK_FACTOR }],
      probabilities: Object.fromEntries(
        retinaTargets.map((target, index) => [target, { ...mapSize, pixels: maps[index]! }]),
      ),
    };
    const { bm } = findBoundaries(retina.probabilities.choroid!, undefined, RETINA_COSTS);
    const baseline = computeBaseline(mapToSource(retina).mapLine(bm));
    const offsets = computeStripOffsets(baseline);
    const stripImage = extractStripImage(image, offsets);
    const [csiCosts, vessels] = await runner.getPart('choroid').run(stripImage.pixels, [1, STRIP_ROWS.total, width, 1]);
    const strip = {
      width,
      height: STRIP_ROWS.total,
      transforms: [{ kind: 'columnShift' as const, inputSize: { width, height }, offsets }],
      baseline,
      image: stripImage,
      vessels: vessels && { ...stripImage, pixels: vessels },
    };
    return { probabilities: {}, cascade: { retina, strip, csiCosts: csiCosts! } };
  }

  return {
    ...createDenseTask({ targets: retinaTargets, multiple }),
    describeExportOutputs: createDenseTask({ targets, multiple }).describeExportOutputs,
    minInputSize: { width: RETINA_SHRINK_FACTOR.x * multiple, height: STRIP_ROWS.total + multiple },

    assertValidBatch({ labels, images, width, height }) {
      if (labels.length === images.length && height > STRIP_ROWS.total && width % CASCADE_WIDTH_MULTIPLE === 0) return;
      throw new RunError(
        `A strip-cascade cannot train on these patches of ${width} x ${height}. End the preprocessing with the strip step, and apply it to each patch.`,
      );
    },

    combineLosses({ csi, vessels, ...retinaLogits }, labels, settings, pluginLoss) {
      const [stripLabels, patchLabels] = splitStackedPlanes(labels);
      const stripLoss = sumHeadLosses(COLUMN_HEADS, pluginLoss ? { csi } : { csi, vessels }, stripLabels, settings);
      const retinaLabels = halveLabelColumns(patchLabels);
      if (!pluginLoss) return tf.add(sumHeadLosses(DENSE_HEADS, retinaLogits, retinaLabels, settings), stripLoss);
      // The CSI's own loss stays, since the SDs derive from its distribution.
      const stripLogits = { regions: computeStripRegions(csi!, stripLabels), vessels };
      const pluginLosses = tf.add(
        pluginLoss(completeLogits(retinaLogits, retinaLabels, targets), retinaLabels),
        pluginLoss(completeLogits(stripLogits, stripLabels, targets), stripLabels),
      );
      // Every weight needs a gradient, also in a head that the plugin's loss does not read.
      const zeroTerms = [vessels, retinaLogits.fovea].flatMap((head) => (head ? [tf.mul(tf.mean(head), 0)] : []));
      return [stripLoss, ...zeroTerms].reduce((total, term) => tf.add(total, term), pluginLosses) as tf.Scalar;
    },

    predict,

    async validate(runner, scan, labels) {
      const prediction = { ...(await predict(runner, scan)), ...getScanGrid(scan), image: scan.image };
      return { score: computeValidationDice(prediction, labels), prediction };
    },
  };
}
