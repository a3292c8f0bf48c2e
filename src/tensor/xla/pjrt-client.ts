import { RunError } from '../../util/errors.ts';
import { countElements, type HostArray, type HostTensor } from '../program.ts';
import { callDeleter, PjrtApi, readBytes, readWord, createStruct, createWordArray, type Handle } from './pjrt-api.ts';

const BUFFER_TYPES = { uint8: 6, float32: 11 } as const;
const BOOLEAN_OPTION = 4;
/** The plugin copies the host bytes to staging memory during the call, and transfers them asynchronously. */
const IMMUTABLE_ONLY_DURING_CALL = 0;
/** More zeroed words than any version of PJRT_ExecuteOptions reads. */
const DEFAULT_EXECUTE_OPTIONS = Array.from({ length: 16 }, () => 0);
/** A CompileOptionsProto with one replica and one partition. */
const COMPILE_OPTIONS = '1a0420012801';

/** Copies `bytes` into their own ArrayBuffer, whose address is stable. */
function copyOffHeap(bytes: Uint8Array): Uint8Array {
  const copy = new Uint8Array(new ArrayBuffer(bytes.length));
  copy.set(bytes);
  return copy;
}

const encodeText = (value: string) => copyOffHeap(Buffer.from(value));

/** One device of a PJRT plugin. The caller frees every buffer and executable that it receives. */
export class PjrtClient {
  readonly deviceKind: string;
  readonly platformVersion: string;
  readonly #api: PjrtApi;
  readonly #client: Handle;
  readonly #device: Handle;

  constructor(pluginPath: string) {
    const api = (this.#api = new PjrtApi(pluginPath));
    api.call('Plugin_Initialize', {});
    // By default, XLA preallocates 75% of the GPU's memory.
    const name = encodeText('preallocate');
    const noPreallocation = createStruct([name, name.length, BOOLEAN_OPTION, 0, 1]);
    const client = (this.#client = api.call('Client_Create', { options: noPreallocation, optionCount: 1 }).client);

    const { devices, count } = api.call('Client_AddressableDevices', { client });
    if (count === 0n) throw new RunError('The XLA plugin found no device.');
    this.#device = readWord(devices);
    const { description } = api.call('Device_GetDescription', { device: this.#device });
    const kind = api.call('DeviceDescription_Kind', { description });
    this.deviceKind = readBytes(kind.text, kind.size).toString();
    const version = api.call('Client_PlatformVersion', { client });
    this.platformVersion = readBytes(version.text, version.size).toString();
  }

  compile(stableHlo: string): Handle {
    const [code, format] = [encodeText(stableHlo), encodeText('mlir')];
    const options = copyOffHeap(Buffer.from(COMPILE_OPTIONS, 'hex'));
    const program = createStruct([code, code.length, format, format.length]);
    return this.#api.call('Client_Compile', { client: this.#client, program, options, optionsSize: options.length })
      .loaded;
  }

  serialize(loaded: Handle): Buffer {
    const { executable } = this.#api.call('LoadedExecutable_GetExecutable', { loaded });
    try {
      const { bytes, size, owner, deleter } = this.#api.call('Executable_Serialize', { executable });
      const copy = readBytes(bytes, size);
      callDeleter(deleter, owner);
      return copy;
    } finally {
      this.#api.call('Executable_Destroy', { executable });
    }
  }

  deserialize(serialized: Uint8Array): Handle {
    const bytes = copyOffHeap(serialized);
    return this.#api.call('Executable_DeserializeAndLoad', { client: this.#client, bytes, size: bytes.length }).loaded;
  }

  /** Returns before the transfer to the device completes. */
  upload(values: HostArray, { shape, type }: HostTensor): Handle {
    const { done, buffer } = this.#api.call('Client_BufferFromHostBuffer', {
      client: this.#client,
      // Reading `buffer` moves a small array out of V8's heap, where its address could change.
      data: new Uint8Array(values.buffer, values.byteOffset, values.byteLength),
      type: BUFFER_TYPES[type],
      dims: createWordArray(shape),
      rank: shape.length,
      semantics: IMMUTABLE_ONLY_DURING_CALL,
      device: this.#device,
    });
    this.#api.call('Event_Destroy', { event: done });
    return buffer;
  }

  /** Enqueues an execution and returns its output buffers, which the device fills asynchronously. */
  execute(loaded: Handle, inputs: Handle[], outputCount: number): Handle[] {
    const outputs = createWordArray([], outputCount);
    this.#api.call('LoadedExecutable_Execute', {
      loaded,
      options: createStruct(DEFAULT_EXECUTE_OPTIONS),
      inputs: createWordArray([createWordArray(inputs)]),
      deviceCount: 1,
      inputCount: inputs.length,
      outputs: createWordArray([outputs]),
    });
    return [...outputs];
  }

  async download(buffer: Handle, { shape, type }: HostTensor): Promise<HostArray> {
    const Values = type === 'uint8' ? Uint8Array : Float32Array;
    const destination = new Values(new ArrayBuffer(countElements(shape) * Values.BYTES_PER_ELEMENT));
    const { event } = this.#api.call('Buffer_ToHostBuffer', { buffer, destination, size: destination.byteLength });
    await this.#api.awaitEvent(event);
    return destination;
  }

  free(buffers: Handle[]): void {
    for (const buffer of buffers) this.#api.call('Buffer_Destroy', { buffer });
  }

  unload(loaded: Handle): void {
    this.#api.call('LoadedExecutable_Destroy', { loaded });
  }

  close(): void {
    this.#api.call('Client_Destroy', { client: this.#client });
  }
}
