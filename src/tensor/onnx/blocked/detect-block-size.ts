import { createStandardConvolver } from '../convolution.ts';
import { GraphWriter } from '../graph-writer.ts';
import { createBlockedConvolver } from './training.ts';

/** 16 for AVX-512 and 8 for AVX2. On other architectures, ONNX Runtime chooses the layout. */
const CANDIDATE_BLOCK_SIZES = process.arch === 'x64' ? [16, 8] : [];

/** Builds a model whose output is the L1 distance between a blocked and a standard convolution of small integers. */
function buildComparisonModel(blockSize: number): Uint8Array {
  const graph = new GraphWriter();
  const shape = [32, 32, 3, 2];
  const values = graph.addFloats(
    Float32Array.from({ length: 32 * 32 * 6 }, (_, index) => (index * index) % 13),
    shape,
  );
  const [blocked, standard] = [createBlockedConvolver(graph, blockSize), createStandardConvolver(graph)].map(
    (convolver) => convolver(values, values, shape, { pads: [1, 0, 1, 1] }),
  );
  const difference = graph.addOp('ReduceL1', [graph.addOp('Sub', [blocked!, standard!])]);
  graph.addOutput('difference', difference, 'float32', [1, 1, 1, 1]);
  return graph.encode();
}

/**
 * ONNX Runtime does not expose its block size, so each candidate is tested. `runModel` returns a model's scalar output.
 * Returns undefined if the NCHWc operators are unavailable.
 */
export async function detectBlockSize(runModel: (model: Uint8Array) => Promise<unknown>): Promise<number | undefined> {
  for (const blockSize of CANDIDATE_BLOCK_SIZES)
    if ((await runModel(buildComparisonModel(blockSize)).catch(() => NaN)) === 0) return blockSize;
  return undefined;
}
