import { existsSync } from 'node:fs';
import path from 'node:path';
import { chromium, type Browser, type Page } from 'playwright-core';
import { startPipeline } from './command.ts';

const chromiumCandidates = (process.env.PATH ?? '')
  .split(path.delimiter)
  .map((directory) => path.join(directory, 'chromium'));
const executablePath = process.env.CHROMIUM ?? chromiumCandidates.find(existsSync);

/** With REQUIRE_ALL_ENGINES set, a missing browser fails its tests instead of skipping them. */
export const hasBrowser = Boolean(process.env.REQUIRE_ALL_ENGINES || executablePath);

export const launchBrowser = (): Promise<Browser> =>
  // The engine tests add libraries to LD_LIBRARY_PATH that Chromium must not load.
  chromium.launch({
    executablePath,
    args: ['--disable-gpu', '--disable-quic'],
    env: { ...process.env, LD_LIBRARY_PATH: '' },
  });

/** `pageErrors` collects uncaught exceptions, console errors and the URL of each cross-origin request. */
export async function openPage(browser: Browser, url: string): Promise<{ page: Page; pageErrors: string[] }> {
  const page = await browser.newPage({ viewport: { width: 1440, height: 860 } });
  const pageErrors: string[] = [];
  page.setDefaultTimeout(90_000);
  page.on('pageerror', (error) => pageErrors.push(error.message));
  page.on('console', (message) => message.type() === 'error' && pageErrors.push(message.text()));
  page.on('request', (request) => {
    const requestUrl = new URL(request.url());
    if (requestUrl.origin !== new URL(url).origin) pageErrors.push(requestUrl.href);
  });
  await page.goto(url);
  return { page, pageErrors };
}

/** Drags the mouse through `points`, which are [x, y] in scan pixels. */
export async function dragThroughPoints(page: Page, points: [number, number][]): Promise<void> {
  const image = page.getByAltText('B-scan');
  const box = (await image.boundingBox())!;
  const scale = box.width / Number(await image.getAttribute('width'));
  for (const [index, [x, y]] of points.entries()) {
    await page.mouse.move(box.x + scale * x, box.y + scale * y);
    if (index === 0) await page.mouse.down();
  }
  await page.mouse.up();
}

export async function startReview(resultsDirectory: string) {
  const { child, output, finished } = startPipeline(['review', resultsDirectory]);
  const url = await new Promise<string>((resolve, reject) => {
    child.stdout!.on('data', () => output.stdout.endsWith('\n') && resolve(output.stdout.trim()));
    void finished.then(({ stderr }) => reject(new Error(stderr)));
  });
  return { url, stop: () => (child.kill(), finished) };
}
