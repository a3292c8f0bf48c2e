/** Zeroed bytes that other threads read without a copy. Treat them as read-only once they leave their stage. */
export const allocateSharedBytes = (length: number): Uint8Array => new Uint8Array(new SharedArrayBuffer(length));

export function toSharedBytes(bytes: Uint8Array): Uint8Array {
  const copy = allocateSharedBytes(bytes.length);
  copy.set(bytes);
  return copy;
}

/** The total byte length of all typed arrays in a plain value. */
export function getByteSize(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  if (ArrayBuffer.isView(value)) return value.byteLength;
  let total = 0;
  for (const part of Object.values(value)) total += getByteSize(part);
  return total;
}
