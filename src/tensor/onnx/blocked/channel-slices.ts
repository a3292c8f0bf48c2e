import { asImageShape, type ConvGeometry, type Shape } from '../../program.ts';
import { toOnnxPads } from '../convolution.ts';
import { NCHWC_DOMAIN, type BlockedImage, type BlockedLayout } from './blocked-layout.ts';
import { convolveByWinograd, shouldUseWinograd } from './winograd.ts';

/** Operations fused into a convolution at no cost, in this order. `scale` and `shift` name per-channel constants. */
export interface Epilogue {
  scale?: string;
  shift?: string;
  relu?: boolean;
}

/** A range of an image's channels. Its ops are emitted lazily, once the epilogue is known. */
export interface ChannelSlice extends Epilogue {
  channels: number;
  emit(epilogue: Epilogue): BlockedImage;
}

export const emitSlice = (slice: ChannelSlice): BlockedImage => slice.emit(slice);

const getActivationAttributes = (relu?: boolean): Record<string, string> => (relu ? { activation: 'Relu' } : {});

/** Wraps an image whose ops have already been emitted. */
export function createMaterialisedSlice(layout: BlockedLayout, x: BlockedImage): ChannelSlice {
  const { graph } = layout;
  const channels = x.shape[3]!;
  function emit({ scale, shift, relu }: Epilogue): BlockedImage {
    if (!scale && !shift) return relu ? { ...x, name: graph.addOp('Relu', [x.name]) } : x;
    const factors = layout.padChannelVector(
      scale ?? graph.addFloats(new Float32Array(channels).fill(1), [channels]),
      channels,
    );
    const operands = [layout.toStandardOrder(x), graph.reshape(factors, [-1, 1, 1, 1])];
    if (shift) operands.push(layout.padChannelVector(shift, channels));
    const attributes = { group: layout.countPaddedChannels(channels), ...getActivationAttributes(relu) };
    return { name: graph.addOp(`${NCHWC_DOMAIN}.Conv`, operands, attributes), shape: x.shape };
  }
  return { channels, emit };
}

/**
 * Convolves each channel slice in `images` separately and sums the results, which avoids a concatenation. An image with
 * `isPlanarInput` is NCHW and has fewer channels than one block.
 */
export function createConvolutionSlice(
  layout: BlockedLayout,
  images: (BlockedImage & { isPlanarInput?: boolean })[],
  filter: { name: string; shape: Shape },
  geometry: ConvGeometry,
  shape: Shape,
): ChannelSlice {
  const { graph } = layout;
  const [rows, columns, , channels] = asImageShape(filter.shape);
  const { strides, dilations, padding } = geometry;

  function emit({ scale, shift, relu }: Epilogue): BlockedImage {
    const scaled = scale ? graph.addOp('Mul', [filter.name, scale]) : filter.name;
    const bias = shift && layout.padChannelVector(shift, channels);
    let end = 0;
    const terms = images.map((image) => ({
      image,
      filter: graph.slice(scaled, [2], [end], [(end += image.shape[3]!)]),
    }));
    if (shouldUseWinograd(filter.shape, geometry, shape) && !images[0]!.isPlanarInput)
      return createMaterialisedSlice(
        layout,
        convolveByWinograd(layout, terms, bias, geometry, { columns, shape }),
      ).emit({ relu });

    // ONNX Runtime's 1 x 1 kernel iterates over whole planes, which exceed the cache. Single rows fit.
    const usesRowImages =
      rows === 1 &&
      strides[0] === 1 &&
      padding[0].every((amount) => amount === 0) &&
      images.some(({ rowOrder }) => rowOrder);
    const name = terms.reduce<string | undefined>((sum, { image, filter: termFilter }, index) => {
      const weights = layout.reorderFilter(termFilter, [rows, columns, image.shape[3]!, channels], image);
      const attributes = {
        strides,
        dilations,
        pads: toOnnxPads(padding),
        ...getActivationAttributes(relu && index === terms.length - 1),
      };
      return graph.addOp(
        `${NCHWC_DOMAIN}.Conv`,
        [
          usesRowImages ? layout.toRowImages(image) : layout.toStandardOrder(image),
          weights,
          ...(sum ? ['', sum] : [bias ?? '']),
        ],
        attributes,
      );
    }, undefined)!;
    return usesRowImages ? layout.fromRowImages(name, shape) : { name, shape };
  }
  return { channels, emit };
}
