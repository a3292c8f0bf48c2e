import * as tf from '@tensorflow/tfjs-core';
import { extractBoundaryPatches, getPatchRectangle, PATCH_CLASSES } from '../../choroid/boundary-patches.ts';
import { findColumnsInsideMargins } from '../../choroid/margins.ts';
import { BOUNDARY_NAMES, getScanGrid, type Prediction } from '../../choroid/scan.ts';
import { createPlane, cropPlane, type Plane, type Size } from '../../imaging/plane.ts';
import { RunError } from '../../util/errors.ts';
import { GarbageCollectionScheduler } from '../../util/garbage-collection.ts';
import { Random } from '../../util/random.ts';
import { allocateSharedBytes } from '../../util/shared-memory.ts';
import { LOG_EPSILON, type Heads, type NetworkRunner, type Task } from './task.ts';

/** The total pixels in the patches of one run. A CPU is fastest while they fit in its cache. */
const PIXELS_PER_RUN = { cpu: 2 ** 17, gpu: 2 ** 23 };
const garbageCollection = new GarbageCollectionScheduler();

export const PATCH_HEADS: Heads = {
  /** Cross-entropy. `logits` is [batch, class], and `labels` is [batch], of indices into PATCH_CLASSES. */
  classes(logits, labels) {
    const classIndices = Array.from({ length: logits.shape[1]! }, (_, index) => index);
    const oneHot = tf.cast(tf.equal(tf.reshape(labels, [-1, 1]), classIndices), 'float32');
    return tf.neg(tf.mean(tf.log(tf.add(tf.sum(tf.mul(tf.softmax(logits), oneHot), 1), LOG_EPSILON))));
  },
};

/** Every patch of the given size that fits in `image`, in row-major order, as a batch. */
function extractAllPatches(image: tf.Tensor4D, { width, height }: Size): tf.Tensor4D {
  const [rowCount, columnCount] = [image.shape[1] - height + 1, image.shape[2] - width + 1];
  const concatSlices = (count: number, sliceAt: (offset: number) => tf.Tensor4D) =>
    tf.concat(
      Array.from({ length: count }, (_, offset) => sliceAt(offset)),
      3,
    );
  const strips = concatSlices(width, (offset) => tf.slice(image, [0, 0, offset, 0], [-1, -1, columnCount, -1]));
  return tf.reshape(
    concatSlices(height, (offset) => tf.slice(strips, [0, offset, 0, 0], [-1, rowCount, -1, -1])),
    [-1, height, width, 1],
  );
}

/** Calls `run` for each index with a concurrency of 2, so that one input is prepared while another is on the device. */
async function runDoubleBuffered(count: number, run: (index: number) => Promise<void>): Promise<void> {
  const runAlternateIndices = async (startIndex: number) => {
    for (let index = startIndex; index < count; index += 2) await run(index);
  };
  await Promise.all([runAlternateIndices(0), runAlternateIndices(1)]);
}

/** Each boundary's probability at every pixel of the columns in [`left`, `right`). The device extracts the patches. */
export async function classifyEveryPixel(
  runner: NetworkRunner,
  image: Plane,
  patchSize: Size,
  [left, right]: readonly [number, number],
): Promise<NonNullable<Prediction['edges']>> {
  const edges = { ilm: createPlane(image), bm: createPlane(image), csi: createPlane(image) };
  const patchCount = PIXELS_PER_RUN[runner.prefersLargeBatches ? 'gpu' : 'cpu'] / (patchSize.width * patchSize.height);
  const blockWidth = 2 ** Math.floor(Math.log2(patchCount) / 2);
  const blockHeight = patchCount / blockWidth;
  const blocksPerRow = Math.ceil((right - left) / blockWidth);

  await runDoubleBuffered(blocksPerRow * Math.ceil(image.height / blockHeight), async (blockIndex) => {
    const x = left + (blockIndex % blocksPerRow) * blockWidth;
    const y = Math.floor(blockIndex / blocksPerRow) * blockHeight;
    const [width, height] = [blockWidth + patchSize.width - 1, blockHeight + patchSize.height - 1];
    const block = cropPlane(image, { ...getPatchRectangle(x, y, patchSize), width, height });
    const [classes] = await runner.run(block.pixels, [1, height, width, 1]);
    BOUNDARY_NAMES.forEach((name, boundaryIndex) => {
      for (let row = 0; row < Math.min(blockHeight, image.height - y); row++) {
        for (let column = 0; column < Math.min(blockWidth, right - x); column++) {
          const index = (row * blockWidth + column) * PATCH_CLASSES.length + boundaryIndex + 1;
          edges[name].pixels[(y + row) * image.width + x + column] = classes![index]!;
        }
      }
    });
    garbageCollection.addBytes(block.pixels.length + classes!.length);
  });
  return edges;
}

/** The fraction of a scan's boundary patches that are classified correctly. Every call extracts the same patches. */
async function computePatchAccuracy(runner: NetworkRunner, image: Plane, labels: Plane, size: Size): Promise<number> {
  const patches = extractBoundaryPatches(image, labels, size, new Random('validation'));
  const batchSize = PIXELS_PER_RUN.cpu / (size.width * size.height);
  let correctCount = 0;
  await runDoubleBuffered(Math.ceil(patches.count / batchSize), async (batchIndex) => {
    const images = allocateSharedBytes(PIXELS_PER_RUN.cpu);
    images.set(patches.images.subarray(batchIndex * images.length, (batchIndex + 1) * images.length));
    const [classes] = await runner.run(images, [batchSize, size.height, size.width, 1]);
    patches.labels.subarray(batchIndex * batchSize, (batchIndex + 1) * batchSize).forEach((label, index) => {
      const probabilities = classes!.subarray(index * PATCH_CLASSES.length, (index + 1) * PATCH_CLASSES.length);
      correctCount += Number(probabilities.indexOf(Math.max(...probabilities)) === label);
    });
    garbageCollection.addBytes(images.length);
  });
  return correctCount / patches.count;
}

/** Classifies the centre of each patch of `patchSize` as one of PATCH_CLASSES. The network's head is `classes`. */
export const createPatchTask = (patchSize: Size): Task => ({
  heads: PATCH_HEADS,
  classNames: PATCH_CLASSES,
  scoreName: 'accuracy',
  inputSize: patchSize,
  allowsConcurrentScans: false,
  getLabelShape: (imageShape) => imageShape.slice(0, 1),

  assertValidBatch({ count, labels, width, height }) {
    if (labels.length !== count) {
      throw new RunError(
        `This network needs a label for each patch, but the batch has ${labels.length} labels for ${count} patches. Train it with kugelman-patch.graph.json.`,
      );
    }
    if (width !== patchSize.width || height !== patchSize.height) {
      throw new RunError(
        `Patches are ${height}x${width}, but the network takes ${patchSize.height}x${patchSize.width}.`,
      );
    }
  },

  // An image that is wider than a patch represents all the patches in it.
  prepareInput: (images) => (images.shape[2] > patchSize.width ? extractAllPatches(images, patchSize) : images),

  decode: ({ classes }) => [tf.softmax(classes!)],

  describeExportOutputs: () => [
    {
      name: 'classes',
      shape: [1, PATCH_CLASSES.length],
      meaning: `The probabilities of: ${PATCH_CLASSES.join(', ')}.`,
    },
  ],

  async predict(runner, scan, margins) {
    const included = findColumnsInsideMargins(getScanGrid(scan), margins, 'overlap');
    const columns = [included[0]!, included.at(-1)! + 1] as const;
    return { probabilities: {}, edges: await classifyEveryPixel(runner, scan.image, patchSize, columns), columns };
  },

  // It returns no prediction, since classifying every pixel of a scan takes minutes.
  validate: async (runner, { image }, labels) => ({
    score: await computePatchAccuracy(runner, image, labels, patchSize),
  }),
});
