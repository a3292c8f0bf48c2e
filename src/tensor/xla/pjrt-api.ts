import { promisify } from 'node:util';
import koffi from 'koffi';
import { getErrorMessage, RunError } from '../../util/errors.ts';
import { createMutex } from '../../util/mutex.ts';
import { pinLibrary } from '../c-runtime.ts';

/** The address of an object that the plugin owns. */
export type Handle = bigint;

/** A field of an argument struct. An array is passed by address, and must have its own ArrayBuffer. */
type Word = number | bigint | ArrayBufferView;

/**
 * Each function's index in PJRT_Api, and the fields of its argument struct after the size and the extension
 * pointer. Every field takes one 8-byte word. Omitted fields are zero.
 */
const FUNCTIONS = {
  Error_Destroy: [0, ['error']],
  Error_Message: [1, ['error', 'message', 'size']],
  Plugin_Initialize: [3, []],
  Event_Destroy: [5, ['event']],
  Event_Await: [8, ['event']],
  Client_Create: [10, ['options', 'optionCount', 'get', 'getData', 'put', 'putData', 'client', 'tryGet', 'tryGetData']],
  Client_Destroy: [11, ['client']],
  Client_PlatformVersion: [14, ['client', 'text', 'size']],
  Client_AddressableDevices: [16, ['client', 'devices', 'count']],
  Client_Compile: [20, ['client', 'program', 'options', 'optionsSize', 'loaded']],
  Client_BufferFromHostBuffer: [
    22,
    [
      'client',
      'data',
      'type',
      'dims',
      'rank',
      'strides',
      'strideCount',
      'semantics',
      'device',
      'memory',
      'layout',
      'done',
      'buffer',
    ],
  ],
  DeviceDescription_Kind: [26, ['description', 'text', 'size']],
  Device_GetDescription: [29, ['device', 'description']],
  Executable_Destroy: [40, ['executable']],
  Executable_Serialize: [49, ['executable', 'bytes', 'size', 'owner', 'deleter']],
  LoadedExecutable_Destroy: [50, ['loaded']],
  LoadedExecutable_GetExecutable: [51, ['loaded', 'executable']],
  LoadedExecutable_Execute: [
    55,
    ['loaded', 'options', 'inputs', 'deviceCount', 'inputCount', 'outputs', 'events', 'device'],
  ],
  Executable_DeserializeAndLoad: [56, ['client', 'bytes', 'size', 'loaded', 'options', 'optionsSize']],
  Buffer_Destroy: [58, ['buffer']],
  Buffer_ToHostBuffer: [70, ['buffer', 'layout', 'destination', 'size', 'event']],
} as const;

type FunctionName = keyof typeof FUNCTIONS;
type Field<Name extends FunctionName> = (typeof FUNCTIONS)[Name][1][number];

const VOID_FUNCTIONS = new Set<FunctionName>(['Error_Destroy', 'Error_Message']);
const WORD_BYTES = 8;
const WORDS_BEFORE_FUNCTIONS = 5;
const WORDS_BEFORE_FIELDS = 2;
/** Zeroed words after each struct, for a newer plugin that reads an appended field without checking `struct_size`. */
const PADDING_WORDS = 16;
/** Only a major version reorders PJRT_Api or its structs. A minor version appends to them. */
const SUPPORTED_MAJOR_VERSION = 0;
const VERSION_WORD_INDEX = 4;
const MIN_TABLE_BYTES =
  (WORDS_BEFORE_FUNCTIONS + Math.max(...Object.values(FUNCTIONS).map(([index]) => index)) + 1) * WORD_BYTES;
const PJRT_FUNCTION = koffi.proto('uint64_t', ['void *']);
const DELETER = koffi.proto('void', ['uint64_t']);

/** Prevents garbage collection of the arrays that a struct points to while the struct is reachable. */
const pointees = new WeakMap<object, Word[]>();

/** A C array of `wordCount` words, zero after `values`. An explicit ArrayBuffer keeps it out of V8's moving heap. */
export function createWordArray(values: readonly Word[], wordCount = values.length): BigUint64Array {
  const array = new BigUint64Array(new ArrayBuffer(Math.max(wordCount, 1) * WORD_BYTES));
  values.forEach((value, index) => (array[index] = typeof value === 'object' ? koffi.address(value) : BigInt(value)));
  pointees.set(array, [...values]);
  return array;
}

/** A PJRT struct: `struct_size`, a null extension pointer, `fields`, and zero padding that `struct_size` excludes. */
export function createStruct(fields: readonly Word[]): BigUint64Array {
  const wordCount = WORDS_BEFORE_FIELDS + fields.length;
  return createWordArray([wordCount * WORD_BYTES, 0, ...fields], wordCount + PADDING_WORDS);
}

export const readWord = (address: Handle, index = 0): Handle =>
  BigInt(koffi.decode(address, index * WORD_BYTES, 'uint64_t'));

export const readBytes = (address: Handle, size: bigint): Buffer =>
  size === 0n ? Buffer.alloc(0) : Buffer.from(koffi.decode(address, 'uint8_t', Number(size)));

export const callDeleter = (deleter: Handle, owner: Handle): void => koffi.call(deleter, DELETER, owner);

function loadPlugin(file: string) {
  try {
    const library = koffi.load(file);
    pinLibrary(file);
    return library;
  } catch (error) {
    // conda-forge builds against a newer C++ runtime than the system's, which Node has loaded by now.
    const prefix = /^(.*)\/lib\/python/.exec(file)?.[1];
    if (!prefix || !/GLIBCXX|CXXABI/.test(getErrorMessage(error))) throw error;
    throw new RunError(`Its plugin needs a newer C++ runtime. Run: export LD_PRELOAD=${prefix}/lib/libstdc++.so.6`);
  }
}

/** Throws unless the PJRT_Api at `table` has a supported version and is long enough to hold every entry of FUNCTIONS. */
function validateApiTable(table: Handle | null, pluginPath: string): asserts table is Handle {
  if (!table) throw new RunError(`GetPjrtApi() of ${pluginPath} returned a null pointer.`);
  const tableBytes = readWord(table);
  if (tableBytes < MIN_TABLE_BYTES) {
    throw new RunError(
      `The PJRT function table of ${pluginPath} has ${tableBytes} bytes; expected at least ${MIN_TABLE_BYTES}. Install a newer plugin.`,
    );
  }
  const [major, minor] = koffi.decode(table, VERSION_WORD_INDEX * WORD_BYTES, 'int32_t', 2) as Int32Array;
  if (major !== SUPPORTED_MAJOR_VERSION) {
    throw new RunError(
      `${pluginPath} implements PJRT ${major}.${minor}; expected ${SUPPORTED_MAJOR_VERSION}.x. Set PIPELINE_XLA_PLUGIN to a plugin of that version.`,
    );
  }
}

/** Calls a PJRT plugin's functions, and throws each PJRT_Error as a RunError. */
export class PjrtApi {
  readonly #functions;
  readonly #runExclusive = createMutex();

  constructor(pluginPath: string) {
    const library = loadPlugin(pluginPath);
    const table = library.func('void *GetPjrtApi()')() as Handle | null;
    validateApiTable(table, pluginPath);
    const bindFunction = (index: number) =>
      koffi.decode(readWord(table, WORDS_BEFORE_FUNCTIONS + index), PJRT_FUNCTION);
    this.#functions = Object.fromEntries(
      Object.entries(FUNCTIONS).map(([name, [index]]) => [name, bindFunction(index)]),
    );
  }

  /** Returns all fields of the argument struct after the call, including the output fields. */
  call<Name extends FunctionName>(name: Name, values: Partial<Record<Field<Name>, Word>>): Record<Field<Name>, Handle> {
    const fields: readonly Field<Name>[] = FUNCTIONS[name][1];
    const args = createStruct(fields.map((field) => values[field] ?? 0));
    this.#throwOnError(name, this.#functions[name](args));
    const entries = fields.map((field, index) => [field, args[WORDS_BEFORE_FIELDS + index]]);
    return Object.fromEntries(entries) as Record<Field<Name>, Handle>;
  }

  /** Awaits `event` on a background thread, so that this thread can upload the next batch. Destroys `event`. */
  async awaitEvent(event: Handle): Promise<void> {
    // Waits are serialized: koffi limits concurrent async calls to a few hundred, and reading state can exceed that.
    const error = await this.#runExclusive(() => promisify(this.#functions.Event_Await!.async)(createStruct([event])));
    this.call('Event_Destroy', { event });
    this.#throwOnError('Event_Await', error);
  }

  #throwOnError(name: FunctionName, error: number | bigint): void {
    if (!error || VOID_FUNCTIONS.has(name)) return;
    const { message, size } = this.call('Error_Message', { error });
    const text = readBytes(message, size).toString();
    this.call('Error_Destroy', { error });
    throw new RunError(`XLA failed in ${name}: ${text}`);
  }
}
