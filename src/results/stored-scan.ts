import { existsSync } from 'node:fs';
import path from 'node:path';
import type { FrameEvidence } from '../choroid/frame-evidence.ts';
import type { FrameRecord } from '../choroid/measure/record.ts';
import { containsPath } from '../formats/find-files.ts';
import type { FrameSource } from '../formats/scans/acquisition.ts';
import { listScanFiles } from '../formats/scans/file-kind.ts';
import { openScanFile } from '../formats/scans/open-scan-file.ts';
import { readFrame } from '../formats/scans/read-frame.ts';
import { toGrey } from '../imaging/grey.ts';
import type { Plane, Rectangle } from '../imaging/plane.ts';
import { InputError } from '../util/errors.ts';
import { getEvidencePath, readEvidence } from './evidence/evidence-files.ts';
import { migrateEvidence } from './evidence/migrate-evidence.ts';
import { combineFingerprints, computeContentHash, readStamps } from './ledger/fingerprint.ts';
import type { LedgerEntry } from './ledger/ledger.ts';

export interface ScanDirectories {
  outputDirectory: string;
  /** The directory that each `source` is relative to. The default is `outputDirectory`. */
  inputDirectory?: string;
}

interface FrameLocation {
  frame: FrameSource;
  crop?: Rectangle;
}

/** Returns undefined if the entry has no record of this frame. */
export function findFrameRecord({ records = [] }: LedgerEntry, frame: number): FrameRecord | undefined {
  const record = records.find(
    ({ facts, frames }) => frame >= facts.firstFrame && frame < facts.firstFrame + frames.length,
  );
  return record?.frames[frame - record.facts.firstFrame];
}

/** Reads the frames of one ledger entry: pixels from the input file, and evidence from the output directory. */
export class StoredScan {
  readonly entry: LedgerEntry;
  readonly #outputDirectory: string;
  readonly #locations: FrameLocation[] = [];

  private constructor(outputDirectory: string, entry: LedgerEntry) {
    this.entry = entry;
    this.#outputDirectory = outputDirectory;
  }

  /** Throws an InputError if the input file is missing, or differs from the one that was segmented. */
  static async open(directories: ScanDirectories, entry: LedgerEntry): Promise<StoredScan> {
    const { outputDirectory, inputDirectory = outputDirectory } = directories;
    const file = path.join(inputDirectory, entry.source);
    if (!containsPath(inputDirectory, file) || !existsSync(file))
      throw new InputError('The scan is no longer where it was segmented. Restore it, or segment its new directory.');
    const files = await listScanFiles(file);
    const isUntouched = combineFingerprints(await readStamps(files)) === entry.stamp;
    if (!isUntouched && (await computeContentHash(files)) !== entry.content)
      throw new InputError(
        'The scan has changed since it was segmented. Segment it again, and reload any review page.',
      );
    const scan = new StoredScan(outputDirectory, entry);
    const crop = entry.records?.[0]?.method.crop;
    for (const { frames, isPlainImage } of await openScanFile(file))
      for await (const frame of frames) scan.#locations.push({ frame, crop: isPlainImage ? crop : undefined });
    return scan;
  }

  locateFrame(frame: number): FrameLocation {
    const location = this.#locations[frame];
    if (location) return location;
    throw new InputError(
      `There is no frame ${frame} in ${this.entry.source}, which has ${this.#locations.length} frames.`,
    );
  }

  /** Returns the whole source picture, ignoring any crop. */
  async readImage(frame: number): Promise<Plane> {
    return toGrey((await readFrame(this.locateFrame(frame).frame)).picture);
  }

  async readEvidence(frame: number): Promise<FrameEvidence> {
    const frameId = { source: this.entry.source, frame };
    if (existsSync(getEvidencePath(this.#outputDirectory, frameId)))
      return readEvidence(this.#outputDirectory, frameId);
    const record = findFrameRecord(this.entry, frame);
    const migrated =
      record && (await migrateEvidence(this.#outputDirectory, frameId, record, this.locateFrame(frame).crop));
    if (migrated) return migrated;
    throw new InputError(`Frame ${frame} of this scan has no stored segmentation. Segment it again.`);
  }
}
