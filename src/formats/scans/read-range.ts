import { open } from 'node:fs/promises';
import type { ByteRange } from './acquisition.ts';

export const createTruncationError = (expectedBytes: number, actualBytes: number): Error =>
  new Error(`the file is truncated: expected at least ${expectedBytes} bytes, found ${actualBytes}`);

/** The result owns its whole ArrayBuffer, so typed arrays with wider elements can view it. */
export async function readRange(file: string, { offset, length }: ByteRange): Promise<Buffer> {
  await using handle = await open(file);
  const { size } = await handle.stat();
  if (offset + length > size) throw createTruncationError(offset + length, size);
  const bytes = Buffer.from(new ArrayBuffer(length));
  const { bytesRead } = await handle.read(bytes, 0, length, offset);
  if (bytesRead < length) throw createTruncationError(offset + length, offset + bytesRead);
  return bytes;
}
