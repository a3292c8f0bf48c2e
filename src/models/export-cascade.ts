// The inference of a cascade as ONNX operations. It follows tasks/cascade.ts, choroid/find-boundaries.ts,
// choroid/strip/flatten.ts and choroid/probability-maps.ts, and test/models/cascade.test.ts compares it with them.
// Every value is float32 and [1, 1, rows, columns], unless a comment gives another shape.
import { MIN_THICKNESS_ROWS } from '../choroid/find-boundaries.ts';
import type { Target } from '../choroid/labels.ts';
import {
  BASELINE_SMOOTHING_RADIUS,
  GAMMA_RANGE,
  INNER_CHOROID_ROWS,
  RPE_ROWS,
  STRIP_GREY,
  STRIP_ROWS,
} from '../choroid/strip/flatten.ts';
import type { GraphWriter } from '../tensor/onnx/graph-writer.ts';
import { RETINA_COSTS, RETINA_SHRINK_FACTOR } from './tasks/cascade.ts';

const [ROW_AXIS, COLUMN_AXIS] = [2, 3];
const INT64_TYPE = 7;
/** A running maximum covers this many rows or columns. `standardize` makes no larger scan. */
const MAX_LENGTH = 4096;
/** Lower than any sum of gains, and any column index. */
const LOWEST_VALUE = -1e9;

/** The name of a value in the graph, or a constant. */
type Operand = string | number;

export interface CascadeEmitters {
  /** The first network's probability maps, at half the columns. */
  emitRetina(image: string): Partial<Record<Target, string>>;
  /** The second network's evidence for choroid against sclera, and its vessel probabilities. */
  emitChoroid(strip: string): { evidence: string; vessels?: string };
}

function createOperations(graph: GraphWriter) {
  const toValue = (operand: Operand) =>
    typeof operand === 'number' ? graph.addFloats(Float32Array.of(operand), []) : operand;
  const apply = (opType: string, ...operands: Operand[]) => graph.addOp(opType, operands.map(toValue));
  const getLength = (value: string, axis: number) =>
    graph.reshape(graph.cast(graph.addOp('Shape', [value], { start: axis, end: axis + 1 }), 'float32'), []);
  /** The indexes from 0 to `length` - 1, along `axis`. */
  const createIndexes = (length: Operand, axis: number) =>
    graph.reshape(apply('Range', 0, length, 1), [1, 1, 1, 1].with(axis, -1));
  const gather = (value: string, indexes: string, axis: number) => {
    const clamped = apply('Clip', indexes, 0, apply('Sub', getLength(value, axis), 1));
    return graph.addOp('GatherElements', [value, graph.addOp('Cast', [clamped], { to: INT64_TYPE })], { axis });
  };
  /** 1 where `first` is greater than `second`, else 0. */
  const compare = (first: Operand, second: Operand) => graph.cast(apply('Greater', first, second), 'float32');

  return {
    apply,
    getLength,
    createIndexes,
    gather,
    compare,
    reduce: (opType: string, value: string, axis: number) => graph.addOp(opType, [value, graph.addIntegers([axis])]),
    sumRows: (value: string, attributes: { exclusive: number; reverse?: number }) =>
      graph.addOp('CumSum', [value, graph.reshape(graph.addIntegers([ROW_AXIS]), [])], attributes),
    enlargeColumns: (value: string, mode: 'linear' | 'nearest') =>
      graph.addOp('Resize', [value, '', graph.addFloats(Float32Array.of(1, 1, 1, RETINA_SHRINK_FACTOR.x), [4])], {
        mode,
      }),

    /** The maximum of each element and those before it along `axis`, or with `direction` -1 those after it. */
    computeRunningMaximum(value: string, axis: number, direction: 1 | -1): string {
      const axes = graph.addIntegers([axis]);
      const length = graph.addOp('Shape', [value], { start: axis, end: axis + 1 });
      let maximum = value;
      for (let distance = 1; distance < MAX_LENGTH; distance *= 2) {
        const pads = graph.addIntegers(direction > 0 ? [distance, 0] : [0, distance]);
        const start = graph.addIntegers([direction > 0 ? 0 : distance]);
        const padded = apply('Pad', maximum, pads, LOWEST_VALUE, axes);
        maximum = apply('Max', maximum, apply('Slice', padded, start, apply('Add', start, length), axes));
      }
      return maximum;
    },

    /** Shifts each column up by its offset, into `height` rows. Rows outside `value` are 0. */
    shiftColumns(value: string, offsets: string, height: Operand): string {
      const rows = apply('Add', createIndexes(height, ROW_AXIS), offsets);
      const isInside = apply('Mul', compare(rows, -1), compare(getLength(value, ROW_AXIS), rows));
      return apply('Mul', gather(value, rows, ROW_AXIS), isInside);
    },
  };
}

/**
 * The path of `findShortestPath` through `rowCosts`, as [1, 1, 1, columns]. A gap is the row after the last. Each column
 * takes the state with the lowest sum of a forward and a backward pass, which needs no backtracking.
 */
function emitShortestPath(graph: GraphWriter, rowCosts: string): string {
  const { apply, compare, getLength } = createOperations(graph);
  const height = getLength(rowCosts, ROW_AXIS);
  const states = apply('Range', 0, apply('Add', height, 1), 1);
  const computeDistances = (values: string) => apply('Abs', apply('Sub', values, graph.reshape(values, [-1, 1])));
  // [states, states]
  const transitions = apply(
    'Where',
    apply('Greater', computeDistances(compare(height, states)), 0),
    RETINA_COSTS.gapCost,
    apply('Mul', computeDistances(states), RETINA_COSTS.stepCost),
  );
  const withGap = graph.pad(rowCosts, [0, 0, 0, 0], [0, 0, 1, 0]);
  // [columns, states]
  const costs = graph.transpose(apply('Squeeze', withGap, graph.addIntegers([0, 1])), [1, 0]);

  function emitPass(isBackward: boolean): string {
    const body = graph.createSubgraph();
    const [previous, columnCosts] = ['previous', 'costs'].map((name) =>
      body.addInput(body.prefix + name, 'float32', ['states']),
    ) as [string, string];
    const arrivals = body.addOp('ReduceMin', [body.addOp('Add', [transitions, previous]), body.addIntegers([1])], {
      keepdims: 0,
    });
    const totals = body.addOp('Add', [arrivals, columnCosts]);
    // Subtracting the minimum keeps the totals small enough for float32.
    const normalized = body.addOp('Sub', [totals, body.addOp('ReduceMin', [totals])]);
    for (const name of ['next', 'each']) body.addOutput(body.prefix + name, normalized, 'float32', ['states']);
    return graph.addScan(body, apply('Mul', states, 0), [costs], isBackward);
  }
  const totals = apply('Sub', apply('Add', emitPass(false), emitPass(true)), costs);
  return graph.reshape(graph.cast(graph.addOp('ArgMin', [totals], { axis: 1 }), 'float32'), [1, 1, 1, -1]);
}

/** BM's sub-pixel row in each column of the image, and `isFound`, which is 1 where there is one and else 0. */
function emitBm(graph: GraphWriter, choroid: string): { rows: string; isFound: string } {
  const { apply, compare, computeRunningMaximum, enlargeColumns, gather, getLength, sumRows } = createOperations(graph);
  const gains = apply('Sub', apply('Div', apply('Round', apply('Mul', choroid, 255)), 127.5), 1);
  const bestSums = computeRunningMaximum(sumRows(gains, { exclusive: 0 }), ROW_AXIS, -1);
  const bandGains = apply('Sub', bestSums, sumRows(gains, { exclusive: 1 }));
  const path = emitShortestPath(graph, apply('Sub', MIN_THICKNESS_ROWS, bandGains));

  const [above, below] = [gather(gains, apply('Sub', path, 1), ROW_AXIS), gather(gains, path, ROW_AXIS)];
  const crossing = apply('Sub', apply('Div', above, apply('Sub', above, below)), 0.5);
  const rows = apply('Add', path, apply('Where', apply('Less', apply('Mul', above, below), 0), crossing, 0));
  const isFound = apply('Mul', compare(path, 0), compare(getLength(choroid, ROW_AXIS), path));
  // A column beside a gap is not interpolated with it.
  const weights = apply('Max', enlargeColumns(isFound, 'linear'), 0.5);
  return {
    rows: apply('Div', enlargeColumns(apply('Mul', rows, isFound), 'linear'), weights),
    isFound: enlargeColumns(isFound, 'nearest'),
  };
}

/** `computeStripOffsets` of `computeBaseline`. */
function emitStripOffsets(graph: GraphWriter, { rows, isFound }: ReturnType<typeof emitBm>): string {
  const { apply, computeRunningMaximum, createIndexes, gather, getLength } = createOperations(graph);
  const columns = createIndexes(getLength(rows, COLUMN_AXIS), COLUMN_AXIS);
  /** The nearest column that has BM, at or before each column in `direction`. It is out of range if there is none. */
  const findNearest = (direction: 1 | -1) => {
    const candidates = apply('Where', apply('Greater', isFound, 0), apply('Mul', columns, direction), LOWEST_VALUE);
    return apply('Mul', computeRunningMaximum(candidates, COLUMN_AXIS, direction), direction);
  };
  const [previous, next] = [findNearest(1), findNearest(-1)];
  const left = apply('Where', apply('Less', previous, 0), next, previous);
  const right = apply('Where', apply('Greater', next, MAX_LENGTH), left, next);
  const fraction = apply('Div', apply('Sub', columns, left), apply('Max', apply('Sub', right, left), 1));
  const [leftRows, rightRows] = [gather(rows, left, COLUMN_AXIS), gather(rows, right, COLUMN_AXIS)];
  const filled = apply('Add', leftRows, apply('Mul', apply('Sub', rightRows, leftRows), fraction));

  const radius = BASELINE_SMOOTHING_RADIUS;
  const smooth = (value: string) =>
    graph.addOp('AveragePool', [value], { kernel_shape: [1, 2 * radius + 1], pads: [0, radius, 0, radius] });
  return apply('Floor', apply('Add', smooth(smooth(filled)), 0.5 - STRIP_ROWS.aboveBm));
}

/** The power curve of `extractStripImage`. */
function emitStripGrey(graph: GraphWriter, strip: string): string {
  const { apply, compare, reduce } = createOperations(graph);
  const isRecorded = compare(strip, 0);
  const counts = reduce('ReduceSum', isRecorded, COLUMN_AXIS);
  const means = apply('Div', reduce('ReduceSum', strip, COLUMN_AXIS), apply('Max', counts, 1));
  const reduceRows = (opType: string, value: string, [first, end]: readonly [number, number]) =>
    reduce(opType, graph.slice(value, [ROW_AXIS], [first], [end]), ROW_AXIS);

  const rpeGrey = apply('Max', reduceRows('ReduceMax', means, RPE_ROWS), 1);
  const rowCount = reduceRows('ReduceSum', compare(counts, 0), INNER_CHOROID_ROWS);
  const choroidGrey = apply('Div', reduceRows('ReduceSum', means, INNER_CHOROID_ROWS), apply('Max', rowCount, 1));
  const contrast = apply('Min', apply('Div', choroidGrey, rpeGrey), 0.99);
  const exponent = apply(
    'Clip',
    apply('Div', Math.log(STRIP_GREY.innerChoroid / STRIP_GREY.rpe), apply('Log', contrast)),
    ...GAMMA_RANGE,
  );
  const gamma = apply('Where', apply('Greater', rowCount, 0), exponent, 1);
  const curved = apply('Mul', apply('Pow', apply('Div', strip, rpeGrey), gamma), STRIP_GREY.rpe);
  return apply('Mul', apply('Round', apply('Clip', curved, 1, 255)), isRecorded);
}

/** Returns the maps of `getProbabilityMaps` for `image`, which is a standardised scan. */
export function emitCascade(
  graph: GraphWriter,
  { emitRetina, emitChoroid }: CascadeEmitters,
  image: string,
): Partial<Record<Target, string>> {
  const { apply, computeRunningMaximum, enlargeColumns, getLength, shiftColumns, sumRows } = createOperations(graph);
  const { retina, choroid: coarseChoroid, fovea } = emitRetina(image);
  const offsets = emitStripOffsets(graph, emitBm(graph, coarseChoroid!));
  const { evidence, vessels } = emitChoroid(emitStripGrey(graph, shiftColumns(image, offsets, STRIP_ROWS.total)));

  const pairMeans = graph.addOp('AveragePool', [evidence], { kernel_shape: [1, 2], strides: [1, 2] });
  const csiDistribution = graph.addOp('Softmax', [sumRows(pairMeans, { exclusive: 1 })], { axis: ROW_AXIS });
  const aboveCsi = enlargeColumns(apply('Min', sumRows(csiDistribution, { exclusive: 1, reverse: 1 }), 1), 'nearest');
  const belowBm = enlargeColumns(computeRunningMaximum(coarseChoroid!, ROW_AXIS, 1), 'linear');
  const undoShift = (map: string) => shiftColumns(map, apply('Neg', offsets), getLength(image, ROW_AXIS));
  const choroid = apply('Mul', belowBm, undoShift(aboveCsi));
  return {
    retina: retina && enlargeColumns(retina, 'linear'),
    choroid,
    vessels: vessels && apply('Mul', choroid, undoShift(vessels)),
    fovea: fovea && enlargeColumns(fovea, 'linear'),
  };
}
