import { isSameShape, type Shape } from '../program.ts';

export type ElementType = 'f32' | 'bf16' | 'ui8' | 'ui32' | 'i1';

export interface Value {
  name: string;
  shape: Shape;
  type: ElementType;
}

export const formatType = ({ shape, type }: Omit<Value, 'name'>): string => `tensor<${[...shape, type].join('x')}>`;

export const formatIntegerArray = (values: readonly number[]): string =>
  values.length === 0 ? 'array<i64>' : `array<i64: ${values.join(', ')}>`;

/** Writes the body of a StableHLO function, one line for each value. */
export class ModuleWriter {
  readonly lines: string[] = [];

  /** A unique SSA name, provided that a line is appended before the next name is read. */
  get nextName(): string {
    return `%v${this.lines.length}`;
  }

  /** `text` is an op in its custom syntax, up to the colon before its types. */
  emit(text: string, operands: Value[], shape: Shape, type: ElementType = 'f32'): Value {
    const value = { name: this.nextName, shape, type };
    this.lines.push(`${value.name} = ${text} : (${operands.map(formatType).join(', ')}) -> ${formatType(value)}`);
    return value;
  }

  /** An op in the generic syntax. `suffix` holds its regions and attributes. */
  emitOp(name: string, operands: Value[], shape: Shape, suffix = '', type: ElementType = 'f32'): Value {
    const names = operands.map((operand) => operand.name).join(', ');
    return this.emit(`"stablehlo.${name}"(${names}) ${suffix}`, operands, shape, type);
  }

  emitConstant(values: Float32Array, shape: Shape): Value {
    const hex = Buffer.from(values.buffer, values.byteOffset, values.byteLength).toString('hex');
    return this.emitOp('constant', [], shape, `{value = dense<"0x${hex}"> : ${formatType({ shape, type: 'f32' })}}`);
  }

  emitScalar(value: number): Value {
    return this.emitConstant(Float32Array.of(value), []);
  }

  emitUnsigned(value: number): Value {
    return this.emitOp('constant', [], [], `{value = dense<${value}> : tensor<ui32>}`, 'ui32');
  }

  convert(value: Value, type: ElementType): Value {
    return value.type === type ? value : this.emitOp('convert', [value], value.shape, '', type);
  }

  reshape(value: Value, shape: Shape): Value {
    return this.emitOp('reshape', [value], shape, '', value.type);
  }

  transpose(value: Value, order: readonly number[]): Value {
    const shape = order.map((axis) => value.shape[axis]!);
    return this.emitOp('transpose', [value], shape, `{permutation = ${formatIntegerArray(order)}}`);
  }

  /** `axes` maps each axis of `value` to an axis of `shape`. The default is the trailing axes. */
  broadcast(
    value: Value,
    shape: Shape,
    axes = value.shape.map((_, i) => i + shape.length - value.shape.length),
  ): Value {
    if (isSameShape(value.shape, shape)) return value;
    return this.emitOp(
      'broadcast_in_dim',
      [value],
      shape,
      `{broadcast_dimensions = ${formatIntegerArray(axes)}}`,
      value.type,
    );
  }

  emitElementwise(name: string, operands: (Value | number)[], shape: Shape, suffix = '', type?: ElementType): Value {
    const values = operands.map((operand) => (typeof operand === 'number' ? this.emitScalar(operand) : operand));
    const broadcastOperands = values.map((value) => this.broadcast(value, shape));
    return this.emitOp(name, broadcastOperands, shape, suffix, type);
  }

  /** Drops the reduced axes. */
  reduce(name: 'add' | 'maximum', value: Value, axes: readonly number[]): Value {
    const initialValue = this.emitScalar(name === 'add' ? 0 : -Infinity);
    const text = `stablehlo.reduce(${value.name} init: ${initialValue.name}) applies stablehlo.${name} across dimensions = [${axes}]`;
    const shape = value.shape.filter((_, axis) => !axes.includes(axis));
    return this.emit(text, [value, initialValue], shape);
  }
}
