// Most tests here run a copy of the installation whose bundled model is the small one of the fixtures, so they depend
// on neither the weights nor the network of the real one.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, globSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { PREVIOUS_BUNDLED_IDENTITY } from '../../src/models/model-cache.ts';
import { computeModelIdentity, readModel } from '../../src/models/model.ts';
import { formatModelName } from '../../src/models/run-models.ts';
import { getInstalledPath } from '../../src/util/installation.ts';
import { startReview } from '../support/browser.ts';
import { runPipeline, type CommandResult } from '../support/command.ts';
import { createTempDirectory, readTable, writeTestFile } from '../support/files.ts';
import { waitUntil } from '../support/running.ts';
import { expectResultTablesToMatch, expectRowsToMatch, useFixtureWorkspace } from './assertions.ts';
import { BUNDLED_SEGMENT_ARGUMENTS, toArguments, toLabelledArguments } from './commands.ts';
import { FIXTURE_DIRECTORY } from './fixture-files.ts';
import { reviewFrame } from './review-client.ts';

useFixtureWorkspace();

async function readModelName(directory: string): Promise<string> {
  const model = await readModel(directory);
  return formatModelName({ ...model, identity: computeModelIdentity(model) });
}

const OLD_MODEL = 'compact-unet 357cecbed5a2';
const NEW_MODEL = await readModelName(`${FIXTURE_DIRECTORY}/model`);
const BACKUP = 'tables-of-bundled-0.1';
const BACKUP_FILES = ['measurements.csv', 'acquisitions.csv', 'skipped.csv', 'ledger.jsonl'];

const getInstallationPath = createTempDirectory();
beforeAll(() => {
  for (const name of ['dist', 'package.json', 'pipelines', 'models/bundled-0.1'])
    cpSync(getInstalledPath(name), getInstallationPath(name), { recursive: true });
  symlinkSync(getInstalledPath('node_modules'), getInstallationPath('node_modules'), 'junction');
  cpSync(`${FIXTURE_DIRECTORY}/model`, getInstallationPath('models/bundled'), { recursive: true });
});

/** Runs the copy of the installation, and requires `expectedStatus`. */
async function runUpgraded(args: string[], expectedStatus = 0): Promise<string> {
  const { status, stderr } = await new Promise<CommandResult>((resolve) => {
    const child = execFile(process.execPath, [getInstallationPath('dist/cli.js'), ...args], (_, stdout, text) =>
      resolve({ status: child.exitCode, stdout, stderr: text }),
    );
  });
  expect(status, stderr).toBe(expectedStatus);
  return stderr;
}

/** The tables of a running watch are not sorted. */
const readSortedTable = (file: string) => readTable(file).toSorted((a, b) => a.source!.localeCompare(b.source!));
const readMeasurements = (directory: string) => readSortedTable(`${directory}/measurements.csv`);
const readFiles = (directory: string, patterns: string[]) =>
  Object.fromEntries(
    globSync(patterns, { cwd: directory }).map((name) => [name, readFileSync(`${directory}/${name}`, 'utf8')]),
  );
const matchOtherModelCount = (count: number) => new RegExp(`another model \\(${OLD_MODEL}\\): ${count}\\.`);

test('bundled-0.1 is the bundled model of release 0.1.0', async () => {
  expect(computeModelIdentity(await readModel('bundled-0.1'))).toBe(PREVIOUS_BUNDLED_IDENTITY);
});

describe('a results directory that release 0.1.0 wrote with its bundled model', () => {
  const OUTPUT = 'bundled-results';
  const ARGUMENTS = [...BUNDLED_SEGMENT_ARGUMENTS, '--output', OUTPUT];
  beforeEach(() => cpSync(OUTPUT, 'original', { recursive: true }));

  test('keeps its reviewed values under the real bundled model', async () => {
    const { status, stderr } = await runPipeline(...ARGUMENTS);
    // Status 3 means that an automatic result failed, which a later model may decide for these small scans.
    expect(status, stderr).toBeOneOf([0, 3]);
    expectResultTablesToMatch(OUTPUT, 'original');
    const model = await readModelName('bundled');
    expect(readFileSync(`${OUTPUT}/ledger.jsonl`, 'utf8')).toContain(model);
    expect(existsSync(`${OUTPUT}/${BACKUP}`)).toBe(model !== OLD_MODEL);
  });

  test('continues with --model bundled-0.1, and nothing is segmented again', async () => {
    const stderr = await runUpgraded([...ARGUMENTS, '--model', 'bundled-0.1']);
    expect(stderr).toContain('done before and have not changed: 2.');
    expect(stderr).not.toContain('another model');
    expect(existsSync(`${OUTPUT}/${BACKUP}`)).toBe(false);
    expectResultTablesToMatch(OUTPUT, 'original');
  });

  test.each([
    ['another setting', ['--set', 'width=1500'], 'changed: width, model weights'],
    ['a model other than the default', ['--model', 'model'], 'changed: model weights'],
  ])('is refused with %s', async (_, args, message) => {
    expect(await runUpgraded([...ARGUMENTS, ...args], 2)).toContain(message);
    expect(readFiles(OUTPUT, ['*.*'])).toEqual(readFiles('original', ['*.*']));
    expect(existsSync(`${OUTPUT}/${BACKUP}`)).toBe(false);
  });

  test('never loses an earlier copy of its tables, and reuses the copy of a killed run', async () => {
    writeTestFile(`${OUTPUT}/${BACKUP}/measurements.csv`, 'earlier');
    // The states after a kill during the copy, and after a kill before the run record was replaced.
    writeTestFile(`${OUTPUT}/.drafts/${BACKUP}/measurements.csv`, 'incomplete');
    for (let attempt = 0; attempt < 2; attempt++) {
      for (const name of ['evidence', 'estimates.csv']) rmSync(`${OUTPUT}/${name}`, { recursive: true, force: true });
      for (const name of [...BACKUP_FILES, 'pipeline-run.json']) cpSync(`original/${name}`, `${OUTPUT}/${name}`);
      expect(await runUpgraded(ARGUMENTS)).toContain(`copied to ${BACKUP}-2,`);
    }
    expect(readFiles(`${OUTPUT}/${BACKUP}`, ['*'])).toEqual({ 'measurements.csv': 'earlier' });
    expect(readFiles(`${OUTPUT}/${BACKUP}-2`, ['*'])).toEqual(readFiles('original', BACKUP_FILES));
    expectResultTablesToMatch(OUTPUT, 'original');
    expect(await runUpgraded([...ARGUMENTS, '--model', 'bundled-0.1'], 2)).toContain('changed: model weights');
  });

  test('keeps the model of a review when the scan is renamed, and when the review is edited', async () => {
    renameSync('scans/accepted.png', 'scans/b.png');
    await runUpgraded(ARGUMENTS.map((argument) => argument.replace('accepted.png', 'b.png')));
    const review = await startReview(OUTPUT);
    onTestFinished(async () => void (await review.stop()));
    await reviewFrame(review.url, 'b.png', 0, { edits: [{ kind: 'fovea', column: 40, time: 1 }] });
    await review.stop();
    expect(readMeasurements(OUTPUT)).toMatchObject([
      { source: 'b.png', review: 'corrected', fovea_column: '40', model: OLD_MODEL },
      { source: 'corrected.png', model: OLD_MODEL },
    ]);
  });
});

describe('a partly reviewed results directory of bundled-0.1', () => {
  const ARGUMENTS = toArguments('segment scans --scale 60,10 --output output');
  const getRow = (rows: Record<string, string>[], source: string, frame = 0) =>
    rows.find((row) => row.source === source && row.frame === `${frame}`)!;

  /** The corrections are those of the fixtures: frame 2 of volume.vol has none. The file gone.png is then deleted. */
  beforeEach(async () => {
    cpSync('held-out/images/simulated-0.png', 'scans/gone.png');
    // The extra byte changes the content hash, so that this file is not taken for gone.png under a new name.
    writeTestFile('scans/unreviewed.png', Buffer.concat([readFileSync('scans/gone.png'), Buffer.of(0)]));
    cpSync('results/corrections', 'output/corrections', { recursive: true });
    await runUpgraded([...ARGUMENTS, '--model', 'bundled-0.1']);
    cpSync('output', 'original', { recursive: true });
    rmSync('scans/gone.png');
  });

  function expectUpgradedRows(): void {
    const [rows, originalRows] = [readMeasurements('output'), readMeasurements('original')];
    const isKept = ({ source, review }: Record<string, string>) => review !== '' || source === 'gone.png';
    expectRowsToMatch(rows.filter(isKept), originalRows.filter(isKept), 'reviewed rows, and rows without a file');
    expect(rows.filter((row) => !isKept(row))).toMatchObject([
      { source: 'unreviewed.png', model: NEW_MODEL },
      { source: 'volume.vol', frame: '2', model: NEW_MODEL },
    ]);
    expect(getRow(rows, 'gone.png').model).toBe(OLD_MODEL);
    expect(readSortedTable('output/acquisitions.csv').at(-1)!.model).toBe(
      [OLD_MODEL, NEW_MODEL].toSorted().join(' + '),
    );
    expect(readFiles(`output/${BACKUP}`, ['*'])).toMatchObject(readFiles('original', BACKUP_FILES));
    expect(readFiles('output', ['corrections/*'])).toEqual(readFiles('original', ['corrections/*']));
  }

  test('is upgraded by segment, also in two runs, and each run counts the rows of the earlier model', async () => {
    const firstStderr = await runUpgraded(ARGUMENTS.with(1, 'scans/unreviewed.png'));
    expect(firstStderr).toContain(`copied to ${BACKUP},`);
    expect(firstStderr).toMatch(matchOtherModelCount(6));
    expect(await runUpgraded(ARGUMENTS)).toMatch(matchOtherModelCount(5));
    expectUpgradedRows();

    const lastStderr = await runUpgraded(ARGUMENTS);
    expect(lastStderr).toContain('done before and have not changed: 5.');
    expect(lastStderr).toMatch(matchOtherModelCount(5));
    expect(lastStderr).not.toContain('copied to');
  });

  test('is upgraded by watch', async () => {
    const args = [...ARGUMENTS.with(0, 'watch'), '--set', 'quiet=0.1', '--set', 'patience=1'];
    const child = spawn(process.execPath, [getInstallationPath('dist/cli.js'), ...args]);
    onTestFinished(() => void child.kill('SIGKILL'));
    let stderr = '';
    child.stderr.setEncoding('utf8').on('data', (text) => (stderr += text));
    await waitUntil(expectUpgradedRows);
    child.kill();
    await once(child, 'close');
    expect(stderr).toContain(`copied to ${BACKUP},`);
    expect(stderr).toMatch(matchOtherModelCount(5));
  });
});

describe('the output of another graph that ran the bundled model of release 0.1.0', () => {
  /** Runs the copy of the installation while its `bundled` selects the model of release 0.1.0. */
  async function runWithPreviousModel(args: string[]): Promise<void> {
    cpSync(getInstalledPath('models/bundled-0.1'), getInstallationPath('models/bundled'), { recursive: true });
    await runUpgraded(args).finally(() =>
      cpSync(`${FIXTURE_DIRECTORY}/model`, getInstallationPath('models/bundled'), { recursive: true }),
    );
  }

  const TRAINING = { steps: 1, batchSize: 1, patchWidth: 32, patchHeight: 32, simulatedShare: 0 };

  test.each([
    ['a fine-tuning', [...toLabelledArguments('train.graph.json', TRAINING), '--resume']],
    ['an evaluation', toLabelledArguments('evaluate.graph.json')],
  ])('is not mixed: %s is refused with the argument that continues it', async (_, graphArguments) => {
    const args = [...graphArguments, '--output', 'output'];
    await runWithPreviousModel(args);
    const files = readFiles('output', ['*.csv', '*.json']);
    expect(await runUpgraded(args, 2)).toContain('add --model bundled-0.1');
    expect(readFiles('output', ['*.csv', '*.json'])).toEqual(files);
    await runUpgraded([...args, '--model', 'bundled-0.1']);
  });
});
