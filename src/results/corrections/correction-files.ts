import { existsSync } from 'node:fs';
import { mkdir, readdir, rm } from 'node:fs/promises';
import path from 'node:path';
import { z } from 'zod';
import type { Correction } from '../../choroid/correction.ts';
import { BOUNDARY_NAMES } from '../../choroid/scan.ts';
import { InputError, getErrorMessage } from '../../util/errors.ts';
import { readJson } from '../../formats/json.ts';
import { writeFileAtomic } from '../../util/atomic-write.ts';
import {
  CORRECTIONS_DIRECTORY,
  formatCorrectionName,
  formatCorrectionPrefix,
  parseCorrectionName,
  type CorrectionId,
} from '../layout.ts';

/** Format 2 added the optional `uncertainty` and `qualityControl`, so a file of format 1 is read as it is. */
const CORRECTION_FORMAT = 2;
const READABLE_FORMATS = [1, CORRECTION_FORMAT];

const series = z.array(z.number().min(0).nullable());
const boundarySeries = z.object({ ilm: series, bm: series, csi: series });
const points = z.array(z.tuple([z.number(), z.number()])).min(1);
const boundary = z.enum(BOUNDARY_NAMES);

const segmentationSchema = z
  .object({
    width: z.int().positive(),
    height: z.int().positive(),
    span: z.tuple([z.int().min(0), z.int().positive()]),
    boundaries: boundarySeries,
    withheld: z.array(z.int().min(0)),
    tissue: z.array(z.int().min(0)),
    vesselsUnclear: z.boolean().optional(),
    fovea: z.object({ column: z.number(), weight: z.number() }).optional(),
    uncertainty: z
      .object({ estimates: boundarySeries, sd: boundarySeries, vesselErrorRates: series.optional() })
      .optional(),
    qualityControl: z.enum(['on', 'off']).optional(),
  })
  .refine(
    ({ width, height, span, boundaries, withheld, uncertainty }) =>
      span[1] <= width &&
      withheld.length === width &&
      [...Object.values(boundaries), ...Object.values(uncertainty?.estimates ?? {})].every(
        (rows) => rows.length === width && rows.every((row) => (row ?? 0) <= height),
      ),
    'Expected a row of the image for each column',
  )
  .refine(
    ({ width, uncertainty }) =>
      [...Object.values(uncertainty?.sd ?? {}), uncertainty?.vesselErrorRates].every(
        (values) => !values || values.length === width,
      ),
    'Expected an SD and an error rate for each column',
  );

export const correctionSchema = z.object({
  automatic: segmentationSchema,
  edits: z.array(
    z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('line'), boundary, points }),
      z.object({ kind: z.enum(['absent', 'unclear']), boundary, points }),
      z.object({ kind: z.enum(['vessel', 'stroma']), radius: z.number().positive(), points }),
      z.object({ kind: z.literal('rest-is-stroma') }),
      z.object({ kind: z.literal('fovea'), column: z.number().min(0), time: z.number() }),
    ]),
  ),
  verdict: z.enum(['accepted', 'rejected']).optional(),
}) satisfies z.ZodType<Correction>;

async function readCorrection(file: string): Promise<Correction> {
  try {
    const stored = await readJson(file);
    const { format } = z.object({ format: z.number() }).parse(stored);
    if (!READABLE_FORMATS.includes(format))
      throw new Error(`it has format ${format}, and this release reads formats ${READABLE_FORMATS.join(' and ')}`);
    return correctionSchema.parse(stored);
  } catch (error) {
    const cause = error instanceof z.ZodError ? 'it is damaged' : getErrorMessage(error).split('\n')[0]!;
    throw new InputError(`Cannot read ${CORRECTIONS_DIRECTORY}/${path.basename(file)}: ${cause.replace(file, 'it')}.`);
  }
}

/**
 * One file for each reviewed frame, named by the input file's content hash, the frame and a revision. A correction
 * therefore follows a renamed scan and never applies to another of the same name, and a listing reveals every change.
 */
export class CorrectionFiles {
  readonly directory: string;
  /** The latest revision, by content hash and then by frame. */
  #revisions = new Map<string, Map<number, number>>();

  constructor(outputDirectory: string) {
    this.directory = path.join(outputDirectory, CORRECTIONS_DIRECTORY);
  }

  async refresh(): Promise<void> {
    const revisions = new Map<string, Map<number, number>>();
    for (const { content, frame, revision } of await this.#listFiles()) {
      const revisionByFrame = revisions.getOrInsertComputed(content, () => new Map());
      revisionByFrame.set(frame, Math.max(revision, revisionByFrame.get(frame) ?? 0));
    }
    this.#revisions = revisions;
  }

  listFrames(content: string): number[] {
    return [...(this.#revisions.get(content)?.keys() ?? [])].toSorted((a, b) => a - b);
  }

  /** Returns 0 for a frame that has no correction. */
  getRevision(content: string, frame: number): number {
    return this.#revisions.get(content)?.get(frame) ?? 0;
  }

  /** Returns a string that changes with any correction of the file, or undefined if it has none. */
  getRevisionStamp(content: string): string | undefined {
    const stamps = this.listFrames(content).map((frame) => `${frame}.${this.getRevision(content, frame)}`);
    return stamps.join() || undefined;
  }

  async read(content: string, frame: number): Promise<Correction | undefined> {
    const revision = this.getRevision(content, frame);
    if (!revision) return undefined;
    return readCorrection(path.join(this.directory, formatCorrectionName({ content, frame, revision })));
  }

  /** Without `correction`, restores the automatic result. Older revisions are deleted after the new one is complete. */
  async write(content: string, frame: number, correction?: Correction): Promise<void> {
    const revision = Math.max(Date.now(), this.getRevision(content, frame) + 1);
    const name = formatCorrectionName({ content, frame, revision });
    if (!parseCorrectionName(name)) throw new InputError('The ledger has no content hash for this file.');
    await mkdir(this.directory, { recursive: true });
    // The prefix also matches temporary files that a killed review left.
    const prefix = formatCorrectionPrefix({ content, frame });
    const olderNames = (await readdir(this.directory)).filter((fileName) => fileName.startsWith(prefix));
    if (correction) {
      const text = `${JSON.stringify({ format: CORRECTION_FORMAT, ...correction })}\n`;
      await writeFileAtomic(path.join(this.directory, name), text);
    }
    for (const olderName of olderNames) await rm(path.join(this.directory, olderName), { force: true });
    await this.refresh();
  }

  async #listFiles(): Promise<CorrectionId[]> {
    const names = existsSync(this.directory) ? await readdir(this.directory) : [];
    return names.flatMap((name) => parseCorrectionName(name) ?? []);
  }
}
