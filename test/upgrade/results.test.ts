import { cpSync, globSync, readFileSync } from 'node:fs';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { startReview } from '../support/browser.ts';
import { runPipeline, runPipelineOrThrow } from '../support/command.ts';
import { readTable } from '../support/files.ts';
import { expectResultTablesToMatch, expectRowsToMatch, expectTableToMatch, useFixtureWorkspace } from './assertions.ts';
import { BUNDLED_SEGMENT_ARGUMENTS, SEGMENT_ARGUMENTS, toArguments } from './commands.ts';
import { openFrame, reviewFrame } from './review-client.ts';

useFixtureWorkspace();

const readMeasurements = (directory: string) => readTable(`${directory}/measurements.csv`);

async function openReview(directory: string) {
  const review = await startReview(directory);
  onTestFinished(async () => void (await review.stop()));
  return review;
}

function expectReviewedBoundariesToMatch(directory: string, expectedCount: number): void {
  const names = globSync('scans/*/*.reviewed.boundaries.csv', { cwd: 'original' });
  expect(names).toHaveLength(expectedCount);
  for (const name of names) expectTableToMatch(`${directory}/${name}`, `original/${name}`);
}

describe('a reviewed results directory of release 0.1.0', () => {
  beforeEach(() => cpSync('results', 'original', { recursive: true }));

  test('is accepted by segment without --overwrite, and keeps its values when a scan is added', async () => {
    cpSync('held-out/images/simulated-0.png', 'scans/z-added.png');
    await runPipelineOrThrow(...SEGMENT_ARGUMENTS, '--output', 'results');
    for (const table of ['measurements.csv', 'acquisitions.csv']) {
      const rows = readTable(`results/${table}`);
      expect(rows.pop()).toMatchObject({ source: 'z-added.png', review: '' });
      expectRowsToMatch(rows, readTable(`original/${table}`), table);
    }
    expectReviewedBoundariesToMatch('results', 6);
  });

  test('is accepted by a segment graph that was copied from that release', async () => {
    const args = toArguments('run graphs/segment.graph.json --input scans --model model', {
      scale: '60,10',
      manifest: 'manifest.csv',
    });
    await runPipelineOrThrow(...args, '--output', 'results');
    expectResultTablesToMatch('results', 'original');
  });

  test('gives the same reviewed values when --overwrite measures its corrections again', async () => {
    await runPipelineOrThrow(...SEGMENT_ARGUMENTS, '--output', 'results', '--overwrite');
    expectResultTablesToMatch('results', 'original');
    expectReviewedBoundariesToMatch('results', 6);
  });

  test('opens in review with its edits and verdicts', async () => {
    const { url } = await openReview('results');
    expect(await (await fetch(url)).text()).toContain('corrected.png');
    const editKinds = ['line', 'absent', 'unclear', 'vessel', 'stroma', 'rest-is-stroma', 'fovea'];
    for (const [source, frame, verdict, kinds] of [
      ['accepted.png', 0, 'accepted', []],
      ['corrected.png', 0, undefined, editKinds],
      ['rejected.png', 0, 'rejected', []],
      ['volume.vol', 0, 'accepted', []],
      ['volume.vol', 1, undefined, editKinds],
      ['volume.vol', 2, undefined, []],
      ['volume.vol', 3, 'rejected', []],
    ] as const) {
      const { correction } = await openFrame(url, source, frame);
      expect(correction.verdict, `${source}, frame ${frame}`).toBe(verdict);
      expect(
        correction.edits.map(({ kind }) => kind),
        `${source}, frame ${frame}`,
      ).toEqual(kinds);
    }
  });

  test('takes new corrections, and keeps the values of the other frames', async () => {
    const { url, stop } = await openReview('results');
    // A choroid of 20 rows, which is 200 um.
    const edits = Object.entries({ bm: 100, csi: 120 }).map(([boundary, row]) => ({
      kind: 'line' as const,
      boundary: boundary as 'bm' | 'csi',
      points: [0, 96].map((x): [number, number] => [x, row]),
    }));
    await reviewFrame(url, 'corrected.png', 0, { edits });
    await reviewFrame(url, 'volume.vol', 2, { edits });
    expect(await stop()).toMatchObject({ status: 0 });

    const changedRowIndexes = [1, 5];
    const isUnchanged = (_: unknown, index: number) => !changedRowIndexes.includes(index);
    const rows = readMeasurements('results');
    expect(rows[1]).toMatchObject({ review: 'corrected', fovea_column: '47', subfoveal_thickness_um: '200' });
    expect(rows[5]).toMatchObject({ review: 'corrected', frame: '2', scan_mean_thickness_um: '200' });
    expectRowsToMatch(rows.filter(isUnchanged), readMeasurements('original').filter(isUnchanged), 'other frames');

    await runPipelineOrThrow(...SEGMENT_ARGUMENTS, '--output', 'results');
    expectRowsToMatch(readMeasurements('results'), rows, 'after another run');
  });

  test('can be fine-tuned on with the shipped graph', async () => {
    const parameters = { steps: 2, batchSize: 1, patchWidth: 64, patchHeight: 64 };
    await runPipelineOrThrow(...toArguments('run train.graph.json --input results --output tuned', parameters));
    const { provenance } = JSON.parse(readFileSync('tuned/model.json', 'utf8'));
    expect(provenance.training).toMatchObject({ scans: 4, subjects: 3 });
  });
});

// The bundled model may change between releases, so no automatic value is compared.
describe('a results directory of the bundled model of release 0.1.0', () => {
  test('opens in review with its edits and verdicts', async () => {
    const { url } = await openReview('bundled-results');
    expect((await openFrame(url, 'accepted.png')).correction.verdict).toBe('accepted');
    expect((await openFrame(url, 'corrected.png')).correction.edits).toHaveLength(7);
  });

  test('keeps its reviews when the current bundled model replaces the results', async () => {
    cpSync('bundled-results', 'original', { recursive: true });
    const { status, stderr } = await runPipeline(
      ...BUNDLED_SEGMENT_ARGUMENTS,
      '--output',
      'bundled-results',
      '--overwrite',
    );
    // Status 3 means that an automatic result failed, which a later model may decide for these small scans.
    expect(status, stderr).toBeOneOf([0, 3]);
    expect(readMeasurements('bundled-results')).toMatchObject([
      { source: 'accepted.png', review: 'accepted' },
      { source: 'corrected.png', review: 'corrected', fovea_column: '47', fovea_source: 'reviewer' },
    ]);
    expectReviewedBoundariesToMatch('bundled-results', 2);
  });
});
