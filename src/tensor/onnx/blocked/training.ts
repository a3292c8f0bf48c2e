// ONNX Runtime converts to NCHWc automatically only for constant filters, so training emits those operators explicitly.
import { asImageShape } from '../../program.ts';
import { createStandardConvolver, type Convolver } from '../convolution.ts';
import type { GraphWriter } from '../graph-writer.ts';
import { NCHWC_DOMAIN } from './blocked-layout.ts';

export const createBlockedConvolver =
  (graph: GraphWriter, blockSize: number): Convolver =>
  (image, filter, shape, attributes) => {
    const [outputs, inputs, rows, columns] = asImageShape(shape);
    // For a 1 x 1 filter, the layout conversion costs more than it saves.
    if (outputs % blockSize !== 0 || inputs % blockSize !== 0 || rows * columns === 1)
      return createStandardConvolver(graph)(image, filter, shape, attributes);
    const blocks = graph.reshape(filter, [
      outputs / blockSize,
      blockSize,
      inputs / blockSize,
      blockSize,
      rows * columns,
    ]);
    const operands = [
      graph.addOp(`${NCHWC_DOMAIN}.ReorderInput`, [image]),
      graph.reshape(graph.transpose(blocks, [0, 2, 4, 3, 1]), shape),
    ];
    return graph.addOp(`${NCHWC_DOMAIN}.ReorderOutput`, [graph.addOp(`${NCHWC_DOMAIN}.Conv`, operands, attributes)], {
      channels: outputs,
    });
  };
