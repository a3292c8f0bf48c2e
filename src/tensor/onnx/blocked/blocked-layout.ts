// ONNX Runtime's CPU kernels are fastest in the NCHWc layout, which groups channels into blocks of the SIMD width. Its
// operators for that layout are not part of the ONNX standard.
import { asImageShape, type Shape } from '../../program.ts';
import { createRange } from '../convolution.ts';
import type { GraphWriter } from '../graph-writer.ts';

export const NCHWC_DOMAIN = 'com.microsoft.nchwc';

/** Returns the storage index of one row of one channel block: `width * blockSize` contiguous values. */
export type RowIndexer = (image: number, block: number, row: number) => number;

/** A batch of NCHWc images, with the channels zero-padded to a multiple of `blockSize`. */
export interface BlockedImage {
  name: string;
  /** NHWC, without the channel padding. */
  shape: Shape;
  /** Set if rows are not stored in the standard order (image, block, row). `count` may include unused rows. */
  rowOrder?: { count: number; getIndex: RowIndexer };
}

/** Calls `mapIndex` for each index of an array of shape [a, b, c], in row-major order. */
export const mapIndices = ([a, b, c]: [number, number, number], mapIndex: RowIndexer): number[] =>
  createRange(a * b * c).map((index) => mapIndex(Math.floor(index / (b * c)), Math.floor(index / c) % b, index % c));

/** Emits layout conversions for blocks of `blockSize` channels. */
export class BlockedLayout {
  readonly graph: GraphWriter;
  readonly blockSize: number;

  constructor(graph: GraphWriter, blockSize: number) {
    this.graph = graph;
    this.blockSize = blockSize;
  }

  countBlocks(channels: number): number {
    return Math.ceil(channels / this.blockSize);
  }

  countPaddedChannels(channels: number): number {
    return this.countBlocks(channels) * this.blockSize;
  }

  /** Converts NCHW to NCHWc. */
  fromPlanar(planar: string, shape: Shape): BlockedImage {
    const padded = this.graph.pad(planar, [0, 0, 0, 0], [0, this.countPaddedChannels(shape[3]!) - shape[3]!, 0, 0]);
    return { name: this.graph.addOp(`${NCHWC_DOMAIN}.ReorderInput`, [padded]), shape };
  }

  /** Converts NCHWc to NCHW. */
  toPlanar(x: BlockedImage): string {
    return this.graph.addOp(`${NCHWC_DOMAIN}.ReorderOutput`, [this.toStandardOrder(x)], { channels: x.shape[3]! });
  }

  /** Concatenates the rows whose storage indices `listIndices` returns. */
  gatherRows(x: BlockedImage, listIndices: (getRowIndex: RowIndexer) => number[]): string {
    const [batch, height, width, channels] = asImageShape(x.shape);
    const blockCount = this.countBlocks(channels);
    const { count, getIndex } = x.rowOrder ?? {
      count: batch * blockCount * height,
      getIndex: (image, block, row) => (image * blockCount + block) * height + row,
    };
    const rowIndices = listIndices(getIndex);
    if (rowIndices.length === count && rowIndices.every((rowIndex, index) => rowIndex === index)) return x.name;
    return this.graph.addOp('Gather', [
      this.graph.reshape(x.name, [-1, width * this.blockSize]),
      this.graph.addIntegers(rowIndices),
    ]);
  }

  /** Reorders the rows to (image, block, row), which the NCHWc operators require. */
  toStandardOrder(x: BlockedImage): string {
    if (!x.rowOrder) return x.name;
    const [batch, height, width, channels] = asImageShape(x.shape);
    const rows = this.gatherRows(x, (getRowIndex) =>
      mapIndices([batch, this.countBlocks(channels), height], getRowIndex),
    );
    return this.graph.reshape(rows, [batch, this.countPaddedChannels(channels), height, width]);
  }

  /** Like `toStandardOrder`, but each row becomes a separate image of height 1. */
  toRowImages(x: BlockedImage): string {
    const [batch, height, width, channels] = asImageShape(x.shape);
    const rows = this.gatherRows(x, (getRowIndex) =>
      mapIndices([batch, height, this.countBlocks(channels)], (image, row, block) => getRowIndex(image, block, row)),
    );
    return this.graph.reshape(rows, [batch * height, this.countPaddedChannels(channels), 1, width]);
  }

  fromRowImages(name: string, shape: Shape): BlockedImage {
    const [batch, height] = asImageShape(shape);
    const blockCount = this.countBlocks(shape[3]!);
    const getIndex: RowIndexer = (image, block, row) => (image * height + row) * blockCount + block;
    return { name, shape, rowOrder: { count: batch * height * blockCount, getIndex } };
  }

  /**
   * Converts `groups` HWIO filters, each of `shape`, to the NCHWc convolution's filter layout. Set `isPlanarInput` if
   * the input image is NCHW with fewer than `blockSize` channels.
   */
  reorderFilter(values: string, shape: Shape, { groups = 1, isPlanarInput = false } = {}): string {
    const { graph, blockSize } = this;
    const [rows, columns, inputs, outputs] = asImageShape(shape);
    const [paddedInputs, paddedOutputs] = [
      isPlanarInput ? inputs : this.countPaddedChannels(inputs),
      this.countPaddedChannels(outputs),
    ];
    const padded = graph.pad(
      graph.reshape(values, [-1, inputs, outputs]),
      [0, 0, 0],
      [0, paddedInputs - inputs, paddedOutputs - outputs],
    );
    const inner = isPlanarInput ? 1 : blockSize;
    const blocks = graph.reshape(padded, [
      groups,
      rows * columns,
      paddedInputs / inner,
      inner,
      paddedOutputs / blockSize,
      blockSize,
    ]);
    return graph.reshape(graph.transpose(blocks, [0, 4, 2, 1, 3, 5]), [
      groups * paddedOutputs,
      paddedInputs,
      rows,
      columns,
    ]);
  }

  /** Zero-pads a per-channel vector to a multiple of `blockSize`. */
  padChannelVector(values: string, channels: number): string {
    return this.graph.pad(values, [0], [this.countPaddedChannels(channels) - channels]);
  }
}
