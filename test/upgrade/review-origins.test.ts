import { beforeEach, expect, test } from 'vitest';
import type { AcquisitionRecord } from '../../src/choroid/measure/record.ts';
import { CorrectionFiles } from '../../src/results/corrections/correction-files.ts';
import { Ledger } from '../../src/results/ledger/ledger.ts';
import { findEarlierReviews, storeReviewOrigins } from '../../src/results/ledger/review-origins.ts';
import { useFixtureWorkspace } from './assertions.ts';

useFixtureWorkspace();

const NEW_MODEL = 'new';
const FOVEA = { index: 0, column: 40, source: 'network' };
let corrections: CorrectionFiles;
let content: string;
let oldModel: string;
let newRecord: AcquisitionRecord;

/** Stores the origins of the fixtures' volume, as if its accepted frame 0 held the network's fovea. Frame 2 has no review. */
beforeEach(async () => {
  const entry = (await Ledger.read('results')).getEntry('volume.vol')!;
  const { measurements, acquisitions } = entry.reviewed!.rows;
  for (const row of measurements!) row.fovea_column = undefined;
  for (const row of [measurements![0]!, acquisitions![0]!])
    Object.assign(row, { fovea_frame: FOVEA.index, fovea_column: FOVEA.column, fovea_source: FOVEA.source });
  corrections = new CorrectionFiles('results');
  await corrections.refresh();
  await storeReviewOrigins(corrections, entry);
  const record = entry.records![0]!;
  [content, oldModel] = [entry.content, record.method.model!];
  newRecord = {
    ...record,
    facts: { ...record.facts, manifest: undefined },
    method: { ...record.method, model: NEW_MODEL },
  };
});

async function getFrameModels() {
  const { assignModels } = await findEarlierReviews(corrections, content, newRecord);
  const frames = newRecord.frames.map(() => ({ model: NEW_MODEL }));
  return assignModels({ frames, acquisition: {} }).frames.map(({ model }) => model);
}

test('a reviewed frame keeps its fovea beside frames of a new model, unless a manifest gives one', async () => {
  expect((await findEarlierReviews(corrections, content, newRecord)).fovea).toEqual(FOVEA);
  const manifest = { file: '', line: 0, others: {}, fovea: { column: 5, frame: 2 } };
  const recordWithManifest = { ...newRecord, facts: { ...newRecord.facts, manifest } };
  expect((await findEarlierReviews(corrections, content, recordWithManifest)).fovea).toBeUndefined();
});

test("an edited review keeps its model, and a review of the new model's result does not", async () => {
  expect(await getFrameModels()).toEqual([oldModel, oldModel, NEW_MODEL, oldModel]);
  const [first, second] = [(await corrections.read(content, 0))!, (await corrections.read(content, 1))!];
  await corrections.write(content, 1, { ...second, edits: [], verdict: 'accepted' });
  const { boundaries } = first.automatic;
  const csi = boundaries.csi.map((row) => row && row - 1);
  await corrections.write(content, 0, {
    ...first,
    automatic: { ...first.automatic, boundaries: { ...boundaries, csi } },
  });
  expect(await getFrameModels()).toEqual([NEW_MODEL, oldModel, NEW_MODEL, oldModel]);
  expect((await findEarlierReviews(corrections, content, newRecord)).fovea).toBeUndefined();
});
