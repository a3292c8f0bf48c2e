import { existsSync, readdirSync, readFileSync } from 'node:fs';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { runPipeline, toSetArguments, runPipelineOrThrow } from '../support/command.ts';
import { createTempDirectory } from '../support/files.ts';

const getTempPath = createTempDirectory();

test('init copies a graph with its parts, and never overwrites a file', async () => {
  await runPipelineOrThrow('init', 'segment', getTempPath('mine.json'));
  expect(readFileSync(getTempPath('mine.json'), 'utf8')).not.toContain('"include"');
  const [copyCheck, shippedCheck] = [
    await runPipelineOrThrow('check', getTempPath('mine.json'), '--json'),
    await runPipelineOrThrow('check', 'segment.graph.json', '--json'),
  ];
  expect(copyCheck.stdout).toBe(shippedCheck.stdout);
  expect((await runPipeline('init', 'train', getTempPath('mine.json'))).status).toBe(2);
});

test('a diagram has every stage and connection', async () => {
  await runPipelineOrThrow('check', 'segment.graph.json', '--diagram', getTempPath('graph.svg'));
  const svg = readFileSync(getTempPath('graph.svg'), 'utf8');
  expect(svg.match(/class="node"/g)).toHaveLength(10);
  expect(svg.match(/class="edge"/g)).toHaveLength(10);
  expect(svg).toContain('segmentation: segmentations');
});

test.each(['split', 'sample', 'patch', 'warp', 'batch'])(
  'the preview of %s shows tinted scans, and trains nothing',
  async (id) => {
    await runPipelineOrThrow(
      'run',
      'train.graph.json',
      '--preview',
      id,
      '--output',
      getTempPath(id),
      ...toSetArguments({ simulatedScans: 18 }),
    );
    expect(readdirSync(getTempPath(id))).toEqual([`${id}.preview.png`]);
    const { data, info } = await sharp(getTempPath(id, `${id}.preview.png`))
      .removeAlpha()
      .raw()
      .toBuffer({ resolveWithObject: true });
    const orangePixelCount = data.filter((red, index) => index % 3 === 0 && red > data[index + 2]! + 40).length;
    expect(info).toMatchObject({ width: 1240, height: 1328 });
    expect(orangePixelCount).toBeGreaterThan(10_000);
  },
);

test.each(['predict', 'boundaries', 'measure'])('the preview of %s leaves no results', async (id) => {
  if (!existsSync(getTempPath('scans')))
    await runPipelineOrThrow(
      'run',
      'simulate.graph.json',
      '--output',
      getTempPath('scans'),
      ...toSetArguments({ count: 1 }),
    );
  await runPipelineOrThrow(
    'run',
    'segment.graph.json',
    '--input',
    getTempPath('scans/images'),
    '--preview',
    id,
    '--output',
    getTempPath(id),
    '--engine',
    'onnx',
  );
  expect(readdirSync(getTempPath(id))).toEqual([`${id}.preview.png`]);
});

test('an unknown stage name gets a suggestion', async () => {
  expect((await runPipeline('run', 'train.graph.json', '--preview', 'wrap')).stderr).toContain('Did you mean "warp"?');
  expect((await runPipeline('stages', 'wrap')).stderr).toContain('Did you mean "warp"?');
});

test('--profile prints a row for each stage', async () => {
  const { stderr } = await runPipelineOrThrow(
    'run',
    'simulate.graph.json',
    '--output',
    getTempPath('profiled'),
    '--profile',
    ...toSetArguments({ count: 4 }),
  );
  expect(stderr).toMatch(
    /\nexamples +main +4 .*\nread +pool +4 .*\nwrite +main +4 .*\n.*The bottleneck is "(read|write)"/,
  );
});
