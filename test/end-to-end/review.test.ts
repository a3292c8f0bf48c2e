import { cpSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { get } from 'node:http';
import { pathToFileURL } from 'node:url';
import { beforeAll, expect, test } from 'vitest';
import type { OpenFrameResponse } from '../../src/review/messages.ts';
import { dragThroughPoints, hasBrowser, openPage } from '../support/browser.ts';
import { evaluateOnCpu, runPipeline, toSetArguments, runPipelineOrThrow } from '../support/command.ts';
import { writeTestFile, readTable } from '../support/files.ts';
import { computeFileDigests } from '../support/results.ts';
import { waitUntil, launchPipeline } from '../support/running.ts';
import {
  AXIAL_UM,
  createHorizontalStroke,
  createStudy,
  FLAT_CHOROID_EDITS,
  getTempPath,
  openInBrowser,
  readResultRow,
  runSegment,
  SEGMENT_ARGUMENTS,
  SPECIAL_CHARACTER_NAME,
  startReviewOfCopy,
} from './review-fixture.ts';

beforeAll(createStudy);

test.skipIf(!hasBrowser)(
  'a corrected boundary survives a reload, reaches the tables, and is used to fine-tune',
  async () => {
    const { url, stop } = await startReviewOfCopy('loop');
    const automatic = readResultRow('loop', 'a.png');
    const { browser, page, pageErrors } = await openInBrowser(`${url}#source=a.png&frame=0`);
    const readDisplayedThickness = () => page.locator('[data-column=subfoveal_thickness_um]').textContent();
    const expectDisplayedThickness = (um: number) =>
      waitUntil(async () => expect(await readDisplayedThickness()).toMatch(new RegExp(`^${um.toFixed(0)} ± \\d+ µm$`)));
    await expectDisplayedThickness(Number(automatic.subfoveal_thickness_um));

    // Draws a horizontal CSI 120 rows below BM at the fovea, after changing the zoom.
    const fovea = Number(automatic.fovea_column);
    const boundaryRows = readTable(getTempPath('loop/out/scans/a.png/0.boundaries.csv'));
    const getBmRow = (x: number) => Number(boundaryRows[x]!.bm);
    const row =
      getBmRow(Math.floor(fovea)) + (fovea % 1) * (getBmRow(Math.ceil(fovea)) - getBmRow(Math.floor(fovea))) + 120;
    await page.keyboard.press('-');
    await dragThroughPoints(page, createHorizontalStroke(fovea - 30, fovea + 30, row));
    await expectDisplayedThickness(120 * AXIAL_UM);
    await page.keyboard.press('Control+z');
    await expectDisplayedThickness(Number(automatic.subfoveal_thickness_um));
    await page.keyboard.press('Control+Shift+z');
    await expectDisplayedThickness(120 * AXIAL_UM);
    await page.getByText('All saved').waitFor();
    await page.reload();
    await expectDisplayedThickness(120 * AXIAL_UM);

    await page.getByPlaceholder('Find a name').fill('b #1');
    await page.getByRole('heading', { name: SPECIAL_CHARACTER_NAME, exact: true }).click();
    await page.getByRole('button', { name: 'Accept', disabled: false }).waitFor();
    await page.keyboard.press('a');
    await page.getByText('2 of 7 reviewed').waitFor();
    expect(await stop()).toMatchObject({ status: 0 });
    expect(pageErrors).toEqual([]);
    expect(readResultRow('loop', 'a.png').review).toBe('corrected');
    expect(Number(readResultRow('loop', 'a.png').subfoveal_thickness_um)).toBeCloseTo(120 * AXIAL_UM, 1);

    // Read as labels, the accepted scan is the model's own result and the corrected one is not.
    await evaluateOnCpu(getTempPath('loop/out'), getTempPath('loop/scores'));
    const scores = readTable(getTempPath('loop/scores/scores.csv'));
    expect(scores.map(({ source }) => source)).toEqual(['a.png', SPECIAL_CHARACTER_NAME]);
    const [correctedError, acceptedError] = scores.map((scan) => Number.parseFloat(scan.csi_error_px!));
    expect(correctedError).toBeGreaterThan(1);
    expect(acceptedError).toBeLessThanOrEqual(1);

    const shortTrainingArguments = toSetArguments({ steps: 2, batchSize: 1, patchWidth: 64, patchHeight: 64 });
    const { stderr } = await runPipelineOrThrow(
      'run',
      'train.graph.json',
      '--engine',
      'onnx',
      '--input',
      getTempPath('loop/out'),
      '--output',
      getTempPath('loop/model'),
      ...shortTrainingArguments,
    );
    expect(stderr).toContain('Too few subjects are reviewed');
    const { provenance } = JSON.parse(readFileSync(getTempPath('loop/model/model.json'), 'utf8'));
    expect(provenance).toMatchObject({
      base: expect.any(String),
      training: { scans: 2 },
      validation: { heldOut: false },
    });
    const training = await openPage(browser, pathToFileURL(getTempPath('loop/model/report.html')).href);
    expect(await training.page.locator('h3').allTextContents()).toEqual(['Training loss', 'Validation Dice']);
    expect(await training.page.locator('img').count()).toBe(2);
    expect(training.pageErrors).toEqual([]);
  },
);

test.skipIf(!hasBrowser)('the report lists failures first, sorts, and shows overlays and maps', async () => {
  const { page, pageErrors } = await openInBrowser(pathToFileURL(getTempPath('study/out/report.html')).href);
  const readColumn = (index: number) =>
    page.locator(`.scans section:first-child td:nth-child(${index})`).allTextContents();
  const expectLoadedImages = (count: number) =>
    waitUntil(async () => {
      const images = await page
        .locator('.detail img')
        .evaluateAll((elements: HTMLImageElement[]) =>
          elements.map(({ src, naturalWidth }) => ({ src, naturalWidth })),
        );
      expect(images).toHaveLength(count);
      for (const { src, naturalWidth } of images) expect(naturalWidth, src).toBeGreaterThan(0);
    });
  expect((await readColumn(1)).slice(0, 2)).toEqual(['broken.png', 'dark.png']);
  expect(await page.locator('tbody tr').first().textContent()).toContain(readResultRow('study', 'broken.png').reason);
  await page.getByRole('button', { name: 'Scan', exact: true }).click();
  await waitUntil(async () =>
    expect((await readColumn(1)).slice(0, 3)).toEqual(['a.png', SPECIAL_CHARACTER_NAME, 'broken.png']),
  );
  await page.getByRole('cell', { name: SPECIAL_CHARACTER_NAME }).click();
  await page.getByRole('heading', { name: SPECIAL_CHARACTER_NAME }).waitFor();
  await expectLoadedImages(1);
  await page.getByRole('cell', { name: 'volume.vol · frame 1' }).click();
  await expectLoadedImages(3);
  await page.getByRole('cell', { name: 'central' }).waitFor();
  expect(pageErrors).toEqual([]);
});

test.skipIf(!hasBrowser)('each tool saves its edit, and a failed save shows an alert', async () => {
  const { url, getFrameUrl, stop } = await startReviewOfCopy('tools');
  const { page } = await openInBrowser(`${url}#source=a.png&frame=0`);
  for (const [index, key] of [...'xuvsf'].entries()) {
    await page.keyboard.press(key);
    await dragThroughPoints(page, createHorizontalStroke(50 * index + 10.5, 50 * index + 40.5, 200));
  }
  await waitUntil(async () => {
    const { correction } = (await (await fetch(getFrameUrl('a.png'))).json()) as OpenFrameResponse;
    expect(correction.edits.map(({ kind }) => kind)).toEqual(['absent', 'unclear', 'vessel', 'stroma', 'fovea']);
  });
  await stop();
  expect(readResultRow('tools', 'a.png')).toMatchObject({ fovea_column: '240', cvi_method: 'reviewer' });
  await page.keyboard.press('r');
  expect(await page.getByRole('alert').textContent()).toContain('a.png is not saved');
});

test('accepting changes no value, rejecting withholds all, and resetting restores the output directory', async () => {
  const firstSession = await startReviewOfCopy('verdicts');
  await firstSession.saveCorrection('a.png', { verdict: 'accepted' });
  await firstSession.saveCorrection('volume.vol', { verdict: 'accepted' }, 1);
  await firstSession.saveCorrection(SPECIAL_CHARACTER_NAME, { verdict: 'rejected' });
  await firstSession.stop();
  const expectOnlyReviewChanged = (review: string, ...row: [string, number?, string?]) =>
    expect(readResultRow('verdicts', ...row)).toEqual({ ...readResultRow('study', ...row), review });
  expectOnlyReviewChanged('accepted', 'a.png');
  for (const frame of [0, 1, 2]) expectOnlyReviewChanged(frame === 1 ? 'accepted' : '', 'volume.vol', frame);
  expectOnlyReviewChanged('partly accepted', 'volume.vol', 0, 'acquisitions');
  expect(readResultRow('verdicts', SPECIAL_CHARACTER_NAME)).toMatchObject({
    status: 'failed',
    review: 'rejected',
    subfoveal_thickness_um: '',
    cvi: '',
  });

  const secondSession = await startReviewOfCopy('verdicts');
  for (const source of ['a.png', SPECIAL_CHARACTER_NAME]) await secondSession.saveCorrection(source, undefined);
  await secondSession.saveCorrection('volume.vol', undefined, 1);
  await secondSession.stop();
  expect(computeFileDigests(getTempPath('verdicts/out'))).toEqual(computeFileDigests(getTempPath('study/out')));
});

test('corrections reach the tables of a running watcher, and survive a rename and --overwrite', async () => {
  const { saveCorrection, stop } = await startReviewOfCopy('lasting');
  for (const name of ['broken.png', SPECIAL_CHARACTER_NAME]) rmSync(getTempPath('lasting/in', name));
  const watcher = launchPipeline([
    'watch',
    getTempPath('lasting/in'),
    '--output',
    getTempPath('lasting/out'),
    ...SEGMENT_ARGUMENTS,
    ...toSetArguments({ quiet: 0.1 }),
  ]);
  await watcher.waitForCondition(() => watcher.getEvents('status').length > 0);
  await saveCorrection('dark.png', { edits: FLAT_CHOROID_EDITS });
  await saveCorrection('volume.vol', { edits: FLAT_CHOROID_EDITS }, 2);
  await stop();
  const correctedRow = {
    review: 'corrected',
    subfoveal_thickness_um: '193.5',
    scan_coverage: '1',
    fovea_source: 'reviewer',
    cvi: '',
  };
  await waitUntil(() =>
    expect([readResultRow('lasting', 'dark.png'), readResultRow('lasting', 'volume.vol', 2)]).toMatchObject([
      correctedRow,
      correctedRow,
    ]),
  );
  await watcher.stop();
  expect(readResultRow('lasting', 'volume.vol', 0, 'acquisitions')).toMatchObject({
    review: 'corrected',
    fovea_frame: '2',
  });
  const listAutomaticMaps = (name: string) =>
    Object.entries(computeFileDigests(getTempPath(name, 'out/maps'))).filter(([file]) => !file.includes('reviewed'));
  expect(listAutomaticMaps('study')).not.toHaveLength(0);
  expect(listAutomaticMaps('lasting')).toEqual(listAutomaticMaps('study'));
  expect(readdirSync(getTempPath('lasting/out/maps/volume.vol'))).toContain('0.reviewed.thickness.png');

  rmSync(getTempPath('lasting/in/volume.vol'));
  renameSync(getTempPath('lasting/in/dark.png'), getTempPath('lasting/in/moved.png'));
  await runSegment('lasting');
  expect(readResultRow('lasting', 'moved.png')).toMatchObject(correctedRow);
  await runSegment('lasting', '--overwrite', ...toSetArguments({ width: 1000 }));
  expect(readResultRow('lasting', 'moved.png')).toMatchObject({
    ...correctedRow,
    width_um: '1000',
    area_mm2: '0.1935',
  });

  for (const name of readdirSync(getTempPath('lasting/out/corrections')))
    writeTestFile(getTempPath('lasting/out/corrections', name), '{"format":3}');
  await runSegment('lasting', '--overwrite');
  expect(readResultRow('lasting', 'moved.png')).toMatchObject({
    status: 'failed',
    reason: expect.stringContaining('has format 3'),
  });
});

test('the server checks token, host and origin, serves only listed scans, and rejects an invalid or stale change', async () => {
  const { url, getFrameUrl, saveCorrection } = await startReviewOfCopy('guards');
  const getStatusCode = (target: string, headers = {}) =>
    new Promise((resolve) => get(target, { headers }, (response) => resolve(response.resume().statusCode)));
  cpSync(getTempPath('guards/in/a.png'), getTempPath('guards/outside.png'));
  cpSync(getTempPath('guards/in/a.png'), getTempPath('guards/in/dark.png'));
  expect({
    page: await getStatusCode(url),
    missingToken: await getStatusCode(url.replace(/\?.*/, '')),
    wrongToken: await getStatusCode(getFrameUrl('a.png').replace('token=', 'token=x')),
    wrongHost: await getStatusCode(url, { host: 'example.test' }),
    wrongOrigin: await getStatusCode(getFrameUrl('a.png'), { origin: 'http://example.test' }),
    ledgerFile: await getStatusCode(url.replace('/?', '/ledger.jsonl?')),
    unlistedScan: await getStatusCode(getFrameUrl('../outside.png')),
    unlistedImage: await getStatusCode(getFrameUrl('../outside.png').replace('/scan', '/picture')),
    missingFrame: await getStatusCode(getFrameUrl('a.png', 1)),
    changedFile: await getStatusCode(getFrameUrl('dark.png')),
  }).toEqual({
    page: 200,
    missingToken: 401,
    wrongToken: 401,
    wrongHost: 403,
    wrongOrigin: 403,
    ledgerFile: 404,
    unlistedScan: 409,
    unlistedImage: 409,
    missingFrame: 409,
    changedFile: 409,
  });

  await saveCorrection('a.png', { edits: FLAT_CHOROID_EDITS });
  const correctionDigests = computeFileDigests(getTempPath('guards/out/corrections'));
  const putBody = async (body: string) => (await fetch(getFrameUrl('a.png'), { method: 'PUT', body })).status;
  expect(await putBody('{"revision":0}'), 'stale revision').toBe(409);
  expect(await putBody('{'), 'invalid JSON').toBe(400);
  expect(await putBody('{"revision":0,"correction":{}}'), 'invalid correction').toBe(400);
  expect(computeFileDigests(getTempPath('guards/out/corrections'))).toEqual(correctionDigests);

  const acquisitionDate = readResultRow('guards', 'volume.vol').acquired_at!.slice(0, 10);
  expect(acquisitionDate).toHaveLength(10);
  const texts = await Promise.all(
    [url, getFrameUrl('volume.vol')].map(async (pageUrl) => (await fetch(pageUrl)).text()),
  );
  for (const text of [...texts, readFileSync(getTempPath('study/out/report.html'), 'utf8')])
    expect(text).not.toContain(acquisitionDate);
});

test('a directory without results, or without reviews, is rejected with advice', async () => {
  expect(await runPipeline('review', getTempPath('study/in'))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('holds no results'),
  });
  const training = await runPipeline(
    'run',
    'train.graph.json',
    '--input',
    getTempPath('study/out'),
    '--output',
    getTempPath('none'),
  );
  expect(training).toMatchObject({ status: 2, stderr: expect.stringContaining('pipeline review') });
});
