// A correction holds a snapshot of the result that the reviewer saw, but not the name of the model that computed it.
// Before another model's results replace a ledger entry, that name is stored here, in a file for each content hash.
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import path from 'node:path';
import { z } from 'zod';
import type { Correction } from '../../choroid/correction.ts';
import type { Fovea } from '../../choroid/measure/measure-acquisition.ts';
import type { AcquisitionRecord } from '../../choroid/measure/record.ts';
import type { Row } from '../../formats/csv.ts';
import { readJson, writeJson } from '../../formats/json.ts';
import { computeDigest } from '../../util/digest.ts';
import { InputError, isExpectedError } from '../../util/errors.ts';
import type { CorrectionFiles } from '../corrections/correction-files.ts';
import { getCurrentRows, type LedgerEntry } from './ledger.ts';

/** Like the corrections, it is in no stage's `writes`, so no run deletes it. */
export const REVIEW_ORIGINS_DIRECTORY = 'review-origins';
const REVIEW_ORIGINS_FORMAT = 1;

const originSchema = z.object({
  frame: z.int(),
  model: z.string(),
  /** The correction's revision when this was stored. A later revision has the same origin if `snapshot` matches. */
  revision: z.number(),
  /** A digest of the correction's automatic result. Absent if the correction could not be read. */
  snapshot: z.string().optional(),
  /** The automatic fovea of the acquisition, if this frame was measured around it. */
  fovea: z.object({ index: z.int(), column: z.number(), source: z.enum(['network', 'retina']) }).optional(),
});
const fileSchema = z.object({ format: z.literal(REVIEW_ORIGINS_FORMAT), origins: z.array(originSchema) });

type ReviewOrigin = z.output<typeof originSchema>;

const getOriginsPath = (corrections: CorrectionFiles, content: string) =>
  path.join(path.dirname(corrections.directory), REVIEW_ORIGINS_DIRECTORY, `${content}.json`);

async function readOrigins(corrections: CorrectionFiles, content: string): Promise<ReviewOrigin[]> {
  const file = getOriginsPath(corrections, content);
  if (!existsSync(file)) return [];
  const stored = fileSchema.safeParse(await readJson(file).catch(() => undefined)).data;
  if (stored) return stored.origins;
  throw new InputError(
    `Cannot read ${REVIEW_ORIGINS_DIRECTORY}/${content}.json: it is damaged, or its format is not ${REVIEW_ORIGINS_FORMAT}.`,
  );
}

/** The lines are rounded, so that the digest does not depend on how a review page serialises them. */
function computeSnapshotDigest({ automatic: { boundaries, tissue } }: Correction): string {
  const lines = [boundaries.ilm, boundaries.bm, boundaries.csi].map((rows) => rows.map((row) => row?.toFixed(2)));
  return computeDigest(JSON.stringify([lines, tissue]));
}

async function readSnapshotDigest(corrections: CorrectionFiles, content: string, frame: number) {
  try {
    const correction = await corrections.read(content, frame);
    return correction && computeSnapshotDigest(correction);
  } catch (error) {
    // The frame's rows report a damaged correction.
    if (isExpectedError(error)) return undefined;
    throw error;
  }
}

/** Returns the origin of the frame's current correction. A frame that was reset and reviewed again has none. */
async function findOrigin(origins: ReviewOrigin[], corrections: CorrectionFiles, content: string, frame: number) {
  const revision = corrections.getRevision(content, frame);
  const candidates = origins.filter((origin) => origin.frame === frame);
  if (!revision || candidates.length === 0) return undefined;
  const unchanged = candidates.find((origin) => origin.revision === revision);
  if (unchanged) return unchanged;
  const snapshot = await readSnapshotDigest(corrections, content, frame);
  return candidates.find((origin) => snapshot && origin.snapshot === snapshot);
}

function getAutomaticFovea(entry: LedgerEntry, firstFrame: number, frame: number): ReviewOrigin['fovea'] {
  const { measurements = [], acquisitions = [] } = getCurrentRows(entry).rows;
  const row = acquisitions.find(({ first_frame }) => first_frame === firstFrame);
  if (!row || measurements[frame]?.fovea_column === undefined) return undefined;
  const fovea = { index: Number(row.fovea_frame) - firstFrame, column: row.fovea_column, source: row.fovea_source };
  return originSchema.shape.fovea.safeParse(fovea).data;
}

/** Stores the model of `entry` as the origin of each of its corrections that has none yet. */
export async function storeReviewOrigins(corrections: CorrectionFiles, entry: LedgerEntry): Promise<void> {
  const { content, records = [] } = entry;
  const origins = await readOrigins(corrections, content);
  const storedCount = origins.length;
  for (const frame of corrections.listFrames(content)) {
    const record = records.findLast(({ facts }) => facts.firstFrame <= frame);
    if (!record?.method.model || (await findOrigin(origins, corrections, content, frame))) continue;
    origins.push({
      frame,
      model: record.method.model,
      revision: corrections.getRevision(content, frame),
      snapshot: await readSnapshotDigest(corrections, content, frame),
      fovea: getAutomaticFovea(entry, record.facts.firstFrame, frame),
    });
  }
  if (origins.length === storedCount) return;
  const file = getOriginsPath(corrections, content);
  await mkdir(path.dirname(file), { recursive: true });
  await writeJson(file, { format: REVIEW_ORIGINS_FORMAT, origins });
}

/** What the reviews of an acquisition keep from an earlier model. */
export interface EarlierReviews {
  /** The fovea around which a reviewed frame was measured. Frames of the new model must not move it. */
  fovea?: Fovea;
  /** Sets each row's `model` to the one that its reviewer saw. The acquisition's row lists every model of its frames. */
  assignModels<Rows extends { frames: Row[]; acquisition: Row }>(rows: Rows): Rows;
}

export async function findEarlierReviews(
  corrections: CorrectionFiles,
  content: string,
  { facts: { firstFrame, manifest }, frames, method }: AcquisitionRecord,
): Promise<EarlierReviews> {
  const stored = await readOrigins(corrections, content);
  const origins = await Array.fromAsync(frames.keys(), async (index) => {
    const origin = await findOrigin(stored, corrections, content, firstFrame + index);
    return origin?.model === method.model ? undefined : origin;
  });
  const hasNewFrames = origins.includes(undefined);
  return {
    fovea: hasNewFrames && !manifest?.fovea ? origins.find((origin) => origin?.fovea)?.fovea : undefined,
    assignModels(rows) {
      if (!origins.some(Boolean)) return rows;
      const frameRows = rows.frames.map((row, index) => ({
        ...row,
        model: row.model && (origins[index]?.model ?? row.model),
      }));
      const models = [...new Set(frameRows.flatMap(({ model }) => model ?? []))].toSorted();
      return {
        ...rows,
        frames: frameRows,
        acquisition: { ...rows.acquisition, model: models.join(' + ') || undefined },
      };
    },
  };
}
