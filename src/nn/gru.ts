import * as tf from '@tensorflow/tfjs-core';
import { scanSequences } from '../tensor/operations.ts';
import { dense } from './layers.ts';
import type { Scope } from './scope.ts';

type Triple = [tf.Tensor, tf.Tensor, tf.Tensor];

const GATES = ['update', 'reset', 'candidate'];
const subtractFromOne = (x: tf.Tensor) => tf.sub(1, x);
const multiplyAll = (...factors: tf.Tensor[]) => factors.reduce((product, factor) => tf.mul(product, factor));

/** cuDNN's variant of the cell: the reset gate applies after the recurrent product. */
function computeGates(
  previous: tf.Tensor,
  inputs: tf.Tensor[],
  [updateMatrix, resetMatrix, candidateMatrix, bias]: tf.Tensor[],
) {
  const update = tf.sigmoid(tf.add(inputs[0]!, tf.matMul(previous, updateMatrix!)));
  const reset = tf.sigmoid(tf.add(inputs[1]!, tf.matMul(previous, resetMatrix!)));
  const recurrentTerm = tf.add(tf.matMul(previous, candidateMatrix!), bias!);
  return { update, reset, recurrentTerm, candidate: tf.tanh(tf.add(inputs[2]!, tf.mul(reset, recurrentTerm))) };
}

/** Shifts `sequence` by one step in the direction of the recurrence, with zeros at its start. */
function shiftSequence(sequence: tf.Tensor, reverse: boolean): tf.Tensor {
  const padded = tf.pad(sequence, [reverse ? [0, 1] : [1, 0], [0, 0], [0, 0]]);
  return tf.slice(padded, [reverse ? 1 : 0, 0, 0], sequence.shape);
}

/** Recomputes the gates of all steps in parallel from the saved states. Only the states' gradients need a loop. */
function computeGradients(dy: tf.Tensor, [states, ...saved]: tf.Tensor[], reverse: boolean): tf.Tensor[] {
  const flattenSequence = (sequence: tf.Tensor) => tf.reshape(sequence, [-1, dy.shape[2]!]);
  const unflattenSequence = (rows: tf.Tensor) => tf.reshape(rows, dy.shape);
  const [inputs, weights] = [saved.slice(0, 3), saved.slice(3)];
  const previous = flattenSequence(shiftSequence(states!, reverse));
  const { update, reset, recurrentTerm, candidate } = computeGates(previous, inputs.map(flattenSequence), weights);

  // The derivatives of a state with respect to the candidate's pre-activation, and to each recurrent product.
  const candidateSlope = tf.mul(subtractFromOne(update), subtractFromOne(tf.square(candidate)));
  const productSlopes: Triple = [
    multiplyAll(tf.sub(previous, candidate), update, subtractFromOne(update)),
    multiplyAll(candidateSlope, recurrentTerm, reset, subtractFromOne(reset)),
    tf.mul(candidateSlope, reset),
  ];

  const nextFactors = [update, ...productSlopes].map((rows) => shiftSequence(unflattenSequence(rows), !reverse));
  const loop = { sequences: [dy, ...nextFactors], constants: weights.slice(0, 3), reverse: !reverse };
  const dStates = flattenSequence(
    scanSequences(loop, (dNext, [dOutput, nextUpdate, ...slopes], matrices) =>
      tf.addN([
        dOutput!,
        tf.mul(dNext, nextUpdate!),
        ...slopes.map((slope, gate) => tf.matMul(tf.mul(dNext, slope), matrices[gate]!, false, true)),
      ]),
    ),
  );
  const dProducts = productSlopes.map((slope) => tf.mul(dStates, slope)) as Triple;
  const dInputs = [dProducts[0], dProducts[1], tf.mul(dStates, candidateSlope)].map(unflattenSequence);
  return [...dInputs, ...dProducts.map((rows) => tf.matMul(previous, rows, true)), tf.sum(dProducts[2], 0)];
}

/** `x` is [length, batch, channels], and the result [length, batch, units]. */
export function gru(scope: Scope, x: tf.Tensor3D, units: number, reverse: boolean): tf.Tensor3D {
  const [length, batch, channels] = x.shape;
  const rows = tf.reshape(x, [length * batch, channels]);
  const matrices = GATES.map((gate) => scope.at(gate).weight('recurrent-matrix', [units, units], 'lecun'));
  const biases = GATES.map((gate) => scope.at(gate).weight('recurrent-bias', [units], 0));
  const inputs = GATES.map((gate, index) => {
    // Only the candidate's second bias is inside the reset gate. The other gates' two biases are summed.
    const inputBias = scope.at(gate).weight('bias', [units], 0);
    const bias = gate === 'candidate' ? inputBias : tf.add(inputBias, biases[index]!);
    return tf.reshape(tf.add(dense(scope.at(gate), rows, units, false), bias), [length, batch, units]);
  });

  const operands = [...inputs, ...matrices, biases[2]!];
  const runRecurrence = tf.customGrad((...args) => {
    const value = scanSequences(
      { sequences: inputs, constants: operands.slice(3), reverse },
      (previous, elements, weights) => {
        const { update, candidate } = computeGates(previous, elements, weights);
        return tf.add(candidate, tf.mul(update, tf.sub(previous, candidate)));
      },
    );
    (args.at(-1) as tf.GradSaveFunc)([value, ...operands]);
    return { value, gradFunc: (dy: tf.Tensor, saved: tf.Tensor[]) => computeGradients(dy, saved, reverse) };
  });
  return runRecurrence(...operands) as tf.Tensor3D;
}

/** Runs a bidirectional GRU along each column or row of `cellSize` x `cellSize` blocks. Returns 2 x `units` channels. */
export function bidirectionalGru2d(
  scope: Scope,
  x: tf.Tensor4D,
  direction: 'vertical' | 'horizontal',
  units: number,
  cellSize = 1,
): tf.Tensor4D {
  const [batch, height, width, channels] = x.shape;
  const [rows, columns] = [height / cellSize, width / cellSize];
  const blocks = tf.transpose(tf.reshape(x, [batch * rows, cellSize, columns, cellSize * channels]), [0, 2, 1, 3]);
  const map = cellSize === 1 ? x : tf.reshape(blocks, [batch, rows, columns, -1]);
  const transposed = tf.transpose(map, direction === 'vertical' ? [1, 0, 2, 3] : [2, 0, 1, 3]);
  const [length, , laneCount, depth] = transposed.shape as [number, number, number, number];
  const sequence = tf.reshape<tf.Rank.R3>(transposed, [length, batch * laneCount, depth]);
  const outputs = tf.concat(
    [gru(scope.at('forward'), sequence, units, false), gru(scope.at('backward'), sequence, units, true)],
    2,
  );
  return tf.transpose(
    tf.reshape<tf.Rank.R4>(outputs, [length, batch, laneCount, 2 * units]),
    direction === 'vertical' ? [1, 0, 2, 3] : [1, 2, 0, 3],
  );
}
