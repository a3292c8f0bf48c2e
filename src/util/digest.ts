import { createHash } from 'node:crypto';

/** The SHA-256 of the parts in order, as hexadecimal. */
export function computeDigest(...parts: (string | Uint8Array)[]): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(part);
  return hash.digest('hex');
}

/** A digest of each value's JSON under the same name, so that a change can be named without storing the values. */
export const computeDigests = (values: Record<string, unknown>): Record<string, string> =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [name, computeDigest(JSON.stringify(value))]));
