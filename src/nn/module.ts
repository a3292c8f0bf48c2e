import type { Tensor4D } from '@tensorflow/tfjs-core';
import type { Size } from '../imaging/plane.ts';
import type { Scope } from './scope.ts';

/** A differentiable function of a batch of one-channel images. It gets its weights from `scope`. */
export interface Module<Output = unknown> {
  /** The smallest valid input, at which `forward` is traced to discover the weights. */
  minInputSize: Size;
  /** `image` is [batch, height, width, 1], from 0 to 1. */
  forward(scope: Scope, image: Tensor4D): Output;
}
