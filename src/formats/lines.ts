import { createReadStream } from 'node:fs';

/** Yields each line as bytes, including its line terminator, so that cumulative lengths are file offsets. */
export async function* readLines(file: string): AsyncGenerator<Buffer> {
  let remainder = Buffer.alloc(0);
  for await (const chunk of createReadStream(file)) {
    remainder = Buffer.concat([remainder, chunk]);
    for (let end; (end = remainder.indexOf(0x0a) + 1) > 0; remainder = remainder.subarray(end))
      yield remainder.subarray(0, end);
  }
  if (remainder.length > 0) yield remainder;
}
