// Latency of the report and the review page with 10,000 scans. Needs Chromium.
import { appendFileSync, linkSync, mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import type { Page } from 'playwright-core';
import { computeDigest } from '../src/util/digest.ts';
import { getFileStamp } from '../src/results/ledger/fingerprint.ts';
import { LEDGER_FILE } from '../src/results/layout.ts';
import { Ledger } from '../src/results/ledger/ledger.ts';
import { median } from '../src/statistics/descriptive.ts';
import { dragThroughPoints, launchBrowser, openPage, startReview } from '../test/support/browser.ts';
import { runPipeline, toSetArguments, runPipelineOrThrow } from '../test/support/command.ts';
import { measureMs } from './compare.ts';

const SCAN_COUNT = 10_000;
const DISTINCT_SCAN_COUNT = 10;
const PAGE_LOAD_COUNT = 5;
const KEY_PRESS_COUNT = 40;
const KEY_INTERVAL_MS = 300;

/** Segments DISTINCT_SCAN_COUNT scans, then adds hard links and ledger entries for copies, up to SCAN_COUNT. */
async function writeReplicatedResults(directory: string): Promise<string> {
  const [input, results] = [path.join(directory, 'simulated', 'images'), path.join(directory, 'results')];
  await runPipelineOrThrow(
    'run',
    'simulate.graph.json',
    '--output',
    path.dirname(input),
    ...toSetArguments({ count: DISTINCT_SCAN_COUNT, width: 1536 }),
  );
  const runSegment = () => runPipeline('segment', input, '--output', results, '--scale', '5.73,3.87');
  await runSegment();
  const entries = [...(await Ledger.readSnapshot(results)).entries.values()].filter(({ status }) => status === 'done');
  const copies = Array.from({ length: SCAN_COUNT - DISTINCT_SCAN_COUNT }, (_, index) => ({
    entry: entries[index % entries.length]!,
    source: `copy-${index}.png`,
  }));
  for (const { entry, source } of copies) {
    const [from, to] = [path.join(results, 'scans', entry.source), path.join(results, 'scans', source)];
    linkSync(path.join(input, entry.source), path.join(input, source));
    mkdirSync(to);
    for (const name of readdirSync(from)) linkSync(path.join(from, name), path.join(to, name));
  }
  // Creating a hard link changes the file's ctime, so stamps are read after all links exist.
  for (const { entry, source } of copies) {
    const copy = { ...entry, stamp: getFileStamp(statSync(path.join(input, source))), content: computeDigest(source) };
    appendFileSync(path.join(results, LEDGER_FILE), `${JSON.stringify(copy).replaceAll(entry.source, source)}\n`);
  }
  await runSegment();
  return results;
}

/** Milliseconds from the start of navigation until the image is decoded and rendered. */
const measureImageRenderMs = (page: Page) =>
  page
    .locator('img')
    .first()
    .evaluate(async (image: HTMLImageElement) => {
      await image.decode();
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      return performance.now();
    });

/** Milliseconds from a key press until the next image is decoded and rendered. */
const measureKeyPressMs = (page: Page, key: string) =>
  page.evaluate(async (key) => {
    const [start, before] = [performance.now(), location.hash];
    const waitForFrame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    document.body.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true }));
    do await waitForFrame();
    while (location.hash === before || !document.querySelector('img'));
    await document.querySelector('img')!.decode();
    return performance.now() - start;
  }, key);

export async function measureReview(directory: string) {
  const results = await writeReplicatedResults(directory);
  const rows: object[] = [];
  async function recordTimings(work: string, count: number, measureOnce: (index: number) => Promise<number>) {
    const times = [];
    for (let index = 0; index < count; index++) times.push(await measureOnce(index));
    rows.push({ work, count, medianMs: Math.round(median(times)), maxMs: Math.round(Math.max(...times)) });
  }
  const browser = await launchBrowser();
  const createPageLoadTimer = (url: string) => async () => {
    const { page } = await openPage(browser, url);
    return measureImageRenderMs(page).finally(() => page.close());
  };
  await recordTimings(
    'open the report',
    PAGE_LOAD_COUNT,
    createPageLoadTimer(pathToFileURL(path.join(results, 'report.html')).href),
  );
  let server!: Awaited<ReturnType<typeof startReview>>;
  await recordTimings('start the server', 1, () => measureMs(async () => (server = await startReview(results))));
  await recordTimings('open the review page', PAGE_LOAD_COUNT, createPageLoadTimer(server.url));
  const { page } = await openPage(browser, server.url);
  await measureImageRenderMs(page);
  await recordTimings('next scan, after a pause', KEY_PRESS_COUNT, () =>
    sleep(KEY_INTERVAL_MS).then(() => measureKeyPressMs(page, 'ArrowRight')),
  );
  await recordTimings('next scan, with no pause', KEY_PRESS_COUNT, () => measureKeyPressMs(page, 'ArrowRight'));
  await recordTimings('from a stroke to its measurements', PAGE_LOAD_COUNT, async (index) => {
    const saved = page.waitForResponse((response) => response.request().method() === 'PUT');
    await dragThroughPoints(page, [
      [300, 400 + index],
      [400, 400 + index],
    ]);
    return measureMs(async () => (await saved).finished());
  });
  await recordTimings('accept and next, while the tables are rewritten', KEY_PRESS_COUNT, () =>
    sleep(KEY_INTERVAL_MS).then(() => measureKeyPressMs(page, 'a')),
  );
  await recordTimings('open the review page, while the tables are rewritten', 1, createPageLoadTimer(server.url));
  await page.getByText('All saved').waitFor();
  await Promise.all([browser.close(), server.stop()]);
  const reviewedRows = readFileSync(path.join(results, 'measurements.csv'), 'utf8').match(/,(accepted|corrected),/g);
  if (reviewedRows?.length !== KEY_PRESS_COUNT)
    throw new Error(`measurements.csv has ${reviewedRows?.length ?? 0} reviewed rows; expected ${KEY_PRESS_COUNT}.`);
  return rows;
}
