import { backend_util } from '@tensorflow/tfjs-core';
import { isSameShape, type Node, type OpName, type Ops, type Shape } from '../program.ts';

/** A value while it is being recorded. Inputs have no op. */
export interface RecordedValue {
  id: number;
  shape: Shape;
  op?: OpName;
  operands: RecordedValue[];
  attributes: Ops[OpName];
}

type BinaryOp = 'add' | 'sub' | 'mul' | 'div' | 'maximum' | 'greater';

const isOne = ({ op, attributes, shape }: RecordedValue) =>
  op === 'constant' && shape.length === 0 && (attributes as Ops['constant']).values[0] === 1;

const stripBroadcast = (value: RecordedValue) => (value.op === 'broadcast' ? value.operands[0]! : value);

/** Collects ops, eliminating common subexpressions and no-ops. */
export class ProgramBuilder {
  readonly #values: RecordedValue[] = [];
  readonly #valuesByKey = new Map<string, RecordedValue>();

  addInput(shape: Shape): RecordedValue {
    return this.#append({ shape, operands: [], attributes: {} });
  }

  record<Op extends OpName>(op: Op, operands: RecordedValue[], shape: Shape, attributes: Ops[Op]): RecordedValue {
    const key = JSON.stringify([op, operands.map(({ id }) => id), shape, attributes]);
    return this.#getOrAppend(key, { op, operands, shape, attributes });
  }

  scalar(value: number): RecordedValue {
    const attributes = { values: Float32Array.of(value) };
    return this.#getOrAppend(String(value), { op: 'constant', operands: [], shape: [], attributes });
  }

  constant(values: Float32Array, shape: Shape): RecordedValue {
    if (values.every((value) => value === values[0])) return this.broadcast(this.scalar(values[0] ?? 0), shape);
    return this.#append({ op: 'constant', operands: [], shape, attributes: { values } });
  }

  broadcast(value: RecordedValue, shape: Shape): RecordedValue {
    return isSameShape(value.shape, shape) ? value : this.record('broadcast', [stripBroadcast(value)], shape, {});
  }

  reshape(value: RecordedValue, shape: Shape): RecordedValue {
    const source = value.op === 'reshape' ? value.operands[0]! : value;
    return isSameShape(source.shape, shape) ? source : this.record('reshape', [source], shape, {});
  }

  /**
   * Defers broadcasts until after the op, where they often become unnecessary, and drops the multiplications by 1 that
   * autodiff generates.
   */
  binary(op: BinaryOp, left: RecordedValue, right: RecordedValue): RecordedValue {
    const getBroadcastShape = (p: RecordedValue, q: RecordedValue) =>
      backend_util.assertAndGetBroadcastShape([...p.shape], [...q.shape]);
    const [a, b] = [stripBroadcast(left), stripBroadcast(right)];
    const shape = getBroadcastShape(left, right);
    if (op === 'mul' && isOne(a)) return this.broadcast(b, shape);
    if ((op === 'mul' || op === 'div') && isOne(b)) return this.broadcast(a, shape);
    return this.broadcast(this.record(op, [a, b], getBroadcastShape(a, b), {}), shape);
  }

  /** Returns the nodes that `outputs` depend on, and each output's ValueId. All inputs must precede the first op. */
  finish(outputs: RecordedValue[]): { nodes: Node[]; outputIds: number[] } {
    const live = new Set(outputs);
    for (const value of this.#values.toReversed()) {
      if (live.has(value)) for (const operand of value.operands) live.add(operand);
    }
    const liveValues = this.#values.filter((value) => !value.op || live.has(value));
    const ids = new Map(liveValues.map((value, index) => [value, index]));
    const getId = (value: RecordedValue) => ids.get(value)!;
    const nodes = liveValues.flatMap(({ op, operands, shape, attributes }) =>
      op ? [{ op, inputs: operands.map(getId), shape, attributes }] : [],
    );
    return { nodes, outputIds: outputs.map(getId) };
  }

  #getOrAppend(key: string, value: Omit<RecordedValue, 'id'>): RecordedValue {
    const recorded = this.#valuesByKey.get(key) ?? this.#append(value);
    this.#valuesByKey.set(key, recorded);
    return recorded;
  }

  #append(value: Omit<RecordedValue, 'id'>): RecordedValue {
    const recorded = { id: this.#values.length, ...value };
    this.#values.push(recorded);
    return recorded;
  }
}
