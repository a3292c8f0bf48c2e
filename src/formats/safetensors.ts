import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { getErrorMessage, RunError } from '../util/errors.ts';
import { writeFileAtomic } from '../util/atomic-write.ts';

export interface StoredTensor {
  shape: readonly number[];
  values: Float32Array;
}

export interface TensorFile {
  tensors: Map<string, StoredTensor>;
  metadata?: Record<string, string>;
}

const LENGTH_BYTES = 8;

const entrySchema = z.object({
  dtype: z.literal('F32'),
  shape: z.array(z.int().min(0)),
  data_offsets: z.tuple([z.int().min(0), z.int().min(0)]),
});
const headerSchema = z.object({ __metadata__: z.record(z.string(), z.string()).optional() }).catchall(entrySchema);

export function encodeSafetensors({ tensors, metadata }: TensorFile): Buffer {
  let offset = 0;
  const entries = Array.from(tensors, ([name, { shape, values }]) => [
    name,
    { dtype: 'F32', shape, data_offsets: [offset, (offset += values.byteLength)] },
  ]);
  const json = Buffer.from(JSON.stringify({ __metadata__: metadata, ...Object.fromEntries(entries) }));
  const header = Buffer.alloc(LENGTH_BYTES + Math.ceil(json.length / 8) * 8, ' ');
  header.writeBigUInt64LE(BigInt(header.length - LENGTH_BYTES));
  json.copy(header, LENGTH_BYTES);
  const data = Array.from(
    tensors.values(),
    ({ values }) => new Uint8Array(values.buffer, values.byteOffset, values.byteLength),
  );
  return Buffer.concat([header, ...data]);
}

export function decodeSafetensors(bytes: Buffer): TensorFile {
  const start = bytes.length < LENGTH_BYTES ? Infinity : LENGTH_BYTES + Number(bytes.readBigUInt64LE());
  if (start > bytes.length) throw new Error(`its header is truncated at ${bytes.length} bytes`);
  const parsed = headerSchema.safeParse(JSON.parse(bytes.toString('utf8', LENGTH_BYTES, start)));
  if (!parsed.success) throw new Error('its header does not describe float32 tensors');
  const { __metadata__: metadata, ...entries } = parsed.data;
  const tensors = Object.entries(entries).map(([name, { shape, data_offsets }]): [string, StoredTensor] => {
    const data = bytes.subarray(start + data_offsets[0], start + data_offsets[1]);
    const expectedBytes = shape.reduce((size, length) => size * length, Float32Array.BYTES_PER_ELEMENT);
    if (data.length !== expectedBytes)
      throw new Error(`the tensor ${name} is truncated: expected ${expectedBytes} bytes, found ${data.length}`);
    return [name, { shape, values: new Float32Array(new Uint8Array(data).buffer) }];
  });
  return { tensors: new Map(tensors), metadata };
}

export async function readSafetensors(file: string): Promise<TensorFile> {
  try {
    return decodeSafetensors(await readFile(file));
  } catch (error) {
    throw new RunError(`Cannot read ${file}: ${getErrorMessage(error)}.`);
  }
}

export async function writeSafetensors(file: string, contents: TensorFile): Promise<void> {
  await writeFileAtomic(file, encodeSafetensors(contents));
}
