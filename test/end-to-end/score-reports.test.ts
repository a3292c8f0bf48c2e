import { readdirSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { hasBrowser, launchBrowser, openPage } from '../support/browser.ts';
import {
  toSetArguments,
  SIMULATED_MASK_ARGUMENTS,
  runPipelineOrThrow,
  writeSimulatedScans,
} from '../support/command.ts';
import { createTempDirectory } from '../support/files.ts';

const getTempPath = createTempDirectory();

test.skipIf(!hasBrowser)('an evaluation and an experiment each have their plots and worst cases', async () => {
  await Promise.all([writeSimulatedScans(getTempPath('train'), 2), writeSimulatedScans(getTempPath('test'), 3, 1)]);
  const tinyTrainingArguments = toSetArguments({
    network: { width: 2 },
    patchSize: 64,
    steps: 1,
    patchesPerScan: 1,
    architecture: 'ChoroidNET',
  });
  const dataSetArguments = [
    '--input',
    getTempPath('train'),
    '--test',
    getTempPath('test'),
    ...SIMULATED_MASK_ARGUMENTS,
  ];
  await runPipelineOrThrow(
    'run',
    'khaing.experiment.json',
    '--engine',
    'onnx',
    '--output',
    getTempPath('grid'),
    ...dataSetArguments,
    ...tinyTrainingArguments,
  );
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const reports = readdirSync(getTempPath('grid'), { recursive: true, encoding: 'utf8' }).filter((name) =>
    name.endsWith('report.html'),
  );
  const titles = [];
  for (const report of reports.filter((name) => !name.includes('model'))) {
    const { page, pageErrors } = await openPage(browser, pathToFileURL(getTempPath('grid', report)).href);
    titles.push(await page.title());
    const chartTitles = await page.locator('figure:has(svg) > h3').allTextContents();
    const expectedTitles = ['Choroid: ROC', 'Vessels: precision and recall', 'Choroidal area, pixels'];
    if (titles.at(-1) === 'Experiment') expectedTitles.push('against speed', 'against size');
    expect(chartTitles).toEqual(expect.arrayContaining(expectedTitles.map((title) => expect.stringContaining(title))));
    expect(await page.locator('img').count()).toBe(3);
    expect(pageErrors).toEqual([]);
  }
  expect(titles.toSorted()).toEqual(['Evaluation', 'Experiment']);
});
