import type { Tensor4D } from '@tensorflow/tfjs-core';
import { halve, joinChannels } from './layers.ts';
import type { Scope } from './scope.ts';

/** Level 0 is at full size, and each further one at half the size of the one before. */
export type Block = (scope: Scope, x: Tensor4D, level: number) => Tensor4D;

export interface UShape {
  /** The level of the bottleneck, `bottom`. */
  depth: number;
  down: Block;
  bottom: Block;
  /** Upsamples a map to `level`. */
  rise: Block;
  /** Takes the upsampled map concatenated with the skip connection. */
  up: Block;
  /** Downsamples a map. The default is max pooling. */
  descend?: (x: Tensor4D) => Tensor4D;
}

/** An encoder and a decoder with concatenated skips. */
export function uShape(scope: Scope, x: Tensor4D, shape: UShape, level = 0): Tensor4D {
  const { depth, down, bottom, rise, up, descend = halve } = shape;
  if (level === depth) return bottom(scope.at('bottom'), x, level);
  const skip = down(scope.at(`down${level}`), x, level);
  const upsampled = rise(scope.at(`rise${level}`), uShape(scope, descend(skip), shape, level + 1), level);
  return up(scope.at(`up${level}`), joinChannels(upsampled, skip), level);
}
