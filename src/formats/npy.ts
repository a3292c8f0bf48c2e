const MAGIC = Buffer.from('\x93NUMPY\x01\x00', 'latin1');
const ALIGNMENT = 64;

/** Encodes a row-major float32 matrix in NumPy's .npy format. */
export function encodeNpy(values: Float32Array, rows: number, columns: number): Buffer {
  const description = `{'descr': '<f4', 'fortran_order': False, 'shape': (${rows}, ${columns}), }`;
  const prefixBytes = MAGIC.length + 2;
  const header = `${description.padEnd(Math.ceil((prefixBytes + description.length + 1) / ALIGNMENT) * ALIGNMENT - prefixBytes - 1)}\n`;
  const length = Buffer.alloc(2);
  length.writeUInt16LE(header.length);
  return Buffer.concat([
    MAGIC,
    length,
    Buffer.from(header),
    new Uint8Array(values.buffer, values.byteOffset, values.byteLength),
  ]);
}
