import proto from 'onnx-proto';
import type { HostType, Shape } from '../program.ts';

const { onnx } = proto;
const { AttributeType } = onnx.AttributeProto;
const { DataType } = onnx.TensorProto;

export const ELEMENT_TYPES = { float32: DataType.FLOAT, uint8: DataType.UINT8, uint32: DataType.UINT32 } as const;

type Attribute = number | { float: number } | string | readonly number[] | GraphWriter;

function encodeAttribute([name, value]: [string, Attribute]): proto.onnx.IAttributeProto {
  if (typeof value === 'number') return { name, type: AttributeType.INT, i: value };
  if (typeof value === 'string') return { name, type: AttributeType.STRING, s: Buffer.from(value) };
  if (value instanceof GraphWriter) return { name, type: AttributeType.GRAPH, g: value.toGraph() };
  if ('float' in value) return { name, type: AttributeType.FLOAT, f: value.float };
  return { name, type: AttributeType.INTS, ints: [...value] };
}

/** A string is a symbolic (dynamic) dimension. */
type DeclaredShape = readonly (number | string)[];

const createValueInfo = (name: string, type: HostType, shape: DeclaredShape): proto.onnx.IValueInfoProto => ({
  name,
  type: {
    tensorType: {
      elemType: ELEMENT_TYPES[type],
      shape: { dim: shape.map((length) => (typeof length === 'string' ? { dimParam: length } : { dimValue: length })) },
    },
  },
});

/** Builds an ONNX model. Values are referenced by name, and identical ops are emitted once. */
export class GraphWriter {
  readonly #nodes: proto.onnx.INodeProto[] = [];
  readonly #initializers: proto.onnx.ITensorProto[] = [];
  readonly #inputs: proto.onnx.IValueInfoProto[] = [];
  readonly #outputs: proto.onnx.IValueInfoProto[] = [];
  readonly #namesByKey = new Map<string, string>();

  /** Names are unique across a graph and the bodies of its loops. */
  readonly prefix: string;

  constructor(prefix = '') {
    this.prefix = prefix;
  }

  /** A graph for the body of a loop. It may use this graph's values. */
  createSubgraph(): GraphWriter {
    return new GraphWriter(`${this.prefix}loop${this.#nodes.length}_`);
  }

  addInput(name: string, type: HostType, shape: DeclaredShape): string {
    this.#inputs.push(createValueInfo(name, type, shape));
    return name;
  }

  addOutput(name: string, value: string, type: HostType, shape: DeclaredShape): void {
    this.#nodes.push({ opType: 'Identity', input: [value], output: [name] });
    this.#outputs.push(createValueInfo(name, type, shape));
  }

  /** For an op outside the default domain, `fullType` is `<domain>.<opType>`. */
  addOp(fullType: string, input: string[], attributes: Record<string, Attribute> = {}): string {
    const dot = fullType.lastIndexOf('.');
    const [domain, opType] = [dot < 0 ? undefined : fullType.slice(0, dot), fullType.slice(dot + 1)];
    return this.#getOrEmit([fullType, input, attributes], (name) =>
      this.#nodes.push({
        domain,
        opType,
        input,
        output: [name],
        attribute: Object.entries(attributes).map(encodeAttribute),
      }),
    );
  }

  addFloats(values: Float32Array, shape: Shape): string {
    const name = `${this.prefix}constant${this.#initializers.length}`;
    const rawData = new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
    this.#initializers.push({ name, dims: [...shape], dataType: DataType.FLOAT, rawData });
    return name;
  }

  addIntegers(values: readonly number[]): string {
    return this.#getOrEmit(values, (name) =>
      this.#initializers.push({ name, dims: [values.length], dataType: DataType.INT64, int64Data: [...values] }),
    );
  }

  addUnsigned(value: number): string {
    return this.#getOrEmit(value, (name) =>
      this.#initializers.push({ name, dataType: DataType.UINT32, uint64Data: [value] }),
    );
  }

  /** Returns the stacked carries of all iterations of `body`. */
  addScan(body: GraphWriter, initialCarry: string, sequences: string[], reverse: boolean): string {
    const direction = Number(reverse);
    const attributes = {
      body,
      num_scan_inputs: sequences.length,
      scan_input_directions: sequences.map(() => direction),
      scan_output_directions: [direction],
    };
    const output = [`${body.prefix}last`, `${body.prefix}all`];
    this.#nodes.push({
      opType: 'Scan',
      input: [initialCarry, ...sequences],
      output,
      attribute: Object.entries(attributes).map(encodeAttribute),
    });
    return output[1]!;
  }

  reshape(value: string, shape: Shape): string {
    return this.addOp('Reshape', [value, this.addIntegers(shape)]);
  }

  transpose(value: string, perm: readonly number[]): string {
    return this.addOp('Transpose', [value], { perm });
  }

  cast(value: string, type: keyof typeof ELEMENT_TYPES): string {
    return this.addOp('Cast', [value], { to: ELEMENT_TYPES[type] });
  }

  slice(value: string, axes: Shape, starts: Shape, ends: Shape, steps: Shape = axes.map(() => 1)): string {
    return this.addOp('Slice', [value, ...[starts, ends, axes, steps].map((list) => this.addIntegers(list))]);
  }

  /** Negative amounts crop. */
  pad(value: string, before: Shape, after: Shape): string {
    const amounts = [...before, ...after];
    if (amounts.every((amount) => amount === 0)) return value;
    // Naming the axes keeps ONNX Runtime from folding this into a max pool, whose own padding is not zeros.
    return this.addOp('Pad', [value, this.addIntegers(amounts), '', this.addIntegers([...before.keys()])]);
  }

  toGraph(): proto.onnx.IGraphProto {
    return {
      name: `${this.prefix}program`,
      node: this.#nodes,
      initializer: this.#initializers,
      input: this.#inputs,
      output: this.#outputs,
    };
  }

  encode(metadata: Record<string, string> = {}): Uint8Array {
    const metadataProps = Object.entries(metadata).map(([key, value]) => ({ key, value }));
    const domains = new Set(this.#nodes.flatMap(({ domain }) => domain ?? []));
    return onnx.ModelProto.encode({
      metadataProps,
      irVersion: 8,
      opsetImport: [{ version: 18 }, ...Array.from(domains, (domain) => ({ domain, version: 1 }))],
      graph: this.toGraph(),
    }).finish();
  }

  #getOrEmit(description: unknown, emit: (name: string) => void): string {
    const key = JSON.stringify(description);
    let name = this.#namesByKey.get(key);
    if (name === undefined) {
      name = `${this.prefix}value${this.#namesByKey.size}`;
      this.#namesByKey.set(key, name);
      emit(name);
    }
    return name;
  }
}
