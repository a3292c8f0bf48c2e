// Reads and writes are synchronous: they take under a millisecond, and a pool thread would otherwise wait idle.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import path from 'node:path';
import type { FrameEvidence } from '../../choroid/frame-evidence.ts';
import { InputError } from '../../util/errors.ts';
import { getFramePath, type FrameId } from '../layout.ts';
import { decodeEvidence, encodeEvidence, EvidenceFormatError } from './evidence-codec.ts';

export const getEvidencePath = (outputDirectory: string, frameId: FrameId): string =>
  path.join(outputDirectory, getFramePath(frameId, 'evidence.zst'));

/** Does not sync the file. Call `syncEvidence` before the ledger lists it. */
export function writeEvidence(outputDirectory: string, frameId: FrameId, evidence: FrameEvidence): void {
  const file = getEvidencePath(outputDirectory, frameId);
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, encodeEvidence(evidence));
}

export async function syncEvidence(outputDirectory: string, frameId: FrameId): Promise<void> {
  await using handle = await open(getEvidencePath(outputDirectory, frameId), 'r+');
  await handle.sync();
}

export function readEvidence(outputDirectory: string, frameId: FrameId): FrameEvidence {
  const bytes = readFileSync(getEvidencePath(outputDirectory, frameId));
  try {
    return decodeEvidence(bytes);
  } catch (error) {
    const cause = error instanceof EvidenceFormatError ? error.message : 'it is damaged';
    throw new InputError(
      `Cannot read ${getFramePath(frameId, 'evidence.zst')}: ${cause}. Delete its directory and segment the scan again.`,
    );
  }
}
