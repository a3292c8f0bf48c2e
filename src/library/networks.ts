// The API for writing networks and losses. Only this copy of TensorFlow.js is traced.
export * as tf from '@tensorflow/tfjs-core';
export { z } from 'zod';
export { batchNorm } from '../nn/batch-norm.ts';
export { dropBlock, dropout } from '../nn/dropout.ts';
export { conv, convNormRelu, dense, double, halve, joinChannels, upConv } from '../nn/layers.ts';
export { choroidTruth } from '../models/tasks/dense-heads.ts';
export { defineLoss, standardLoss, type Loss } from '../models/losses.ts';
export { defineNetwork, type Architecture, type Network, type NetworkOutput } from '../models/network.ts';
export { createPatchTask } from '../models/tasks/patch-classes.ts';
export type { Scope } from '../nn/scope.ts';
export { uShape } from '../nn/u-shape.ts';
