import type { Size } from '../../imaging/plane.ts';

/** Scans are padded to multiples of at least this, so that few sizes need their own compiled program. */
const MIN_PADDING_MULTIPLE = 64;

const roundUp = (length: number, multiple: number) => Math.ceil(length / multiple) * multiple;

/** The multiple to which a whole scan is padded, for a network that needs multiples of `networkMultiple`. */
export const getPaddingMultiple = (networkMultiple: number): number => roundUp(MIN_PADDING_MULTIPLE, networkMultiple);

export const roundSizeUp = ({ width, height }: Size, multiple: number): Size => ({
  width: roundUp(width, multiple),
  height: roundUp(height, multiple),
});
