import { existsSync, readdirSync, readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { describeFrames } from '../../src/choroid/frame-metadata.ts';
import { findFundusPanel } from '../../src/choroid/fundus-panel.ts';
import { findPit } from '../../src/choroid/measure/fovea.ts';
import { readPicture } from '../../src/formats/picture.ts';
import { openScanFile } from '../../src/formats/scans/open-scan-file.ts';
import { readFrame } from '../../src/formats/scans/read-frame.ts';
import { toGrey } from '../../src/imaging/grey.ts';
import { getInstalledPath } from '../../src/util/installation.ts';
import { writeTestFile, createTempDirectory } from '../support/files.ts';
import { encodeVol, encodeXml, type HeidelbergExport } from '../support/heidelberg.ts';
import { generatePlane } from '../support/planes.ts';

const getTempPath = createTempDirectory();
const getFixturePath = (name: string) => getInstalledPath('test', 'fixtures', 'scans', name);
const IMAGES = [0, 1, 2].map((frame) => generatePlane(20, 12, (x, y) => 40 * frame + 9 * y + 3 * x));
const EXPORT: HeidelbergExport = {
  eye: 'OS',
  scale: [12, 3.9],
  frames: IMAGES.map((image, index) => ({ image, endpointsMm: [1, 2 - 0.12 * index, 1.24, 2 - 0.12 * index] })),
};

async function readAcquisition(file: string) {
  const [acquisition] = await openScanFile(file);
  const frames = [];
  for await (const source of acquisition!.frames) frames.push(await readFrame(source));
  return {
    facts: describeFrames({ source: '' }, acquisition!, 0),
    images: frames.map(({ picture }) => toGrey(picture)),
    lines: frames[0]!.lines,
  };
}

for (const [index, { width, height, pixels }] of IMAGES.entries()) {
  writeTestFile(
    getTempPath(`${index}.tif`),
    await sharp(pixels, { raw: { width, height, channels: 1 } })
      .tiff({ compression: 'none' })
      .toBuffer(),
  );
}
const [vol, xml] = [
  writeTestFile(getTempPath('scan.vol'), encodeVol(EXPORT)),
  writeTestFile(getTempPath('scan.xml'), encodeXml(EXPORT)),
];
const dicoms = ['plain', 'implicit-16', 'inverted', 'jpeg-2000', 'jpeg-lossless', 'jpeg-lossless-16', 'jpeg-ls'].map(
  (name) => getFixturePath(`${name}.dcm`),
);
const niftis = [getFixturePath('bytes.nii'), getFixturePath('axial-first.nii.gz')];

test.each([vol, xml, ...dicoms, ...niftis])('%s gives the same pixels and scale', async (file) => {
  const { facts: metadata, images } = await readAcquisition(file);
  expect(images).toEqual(IMAGES);
  const scale = { x: expect.closeTo(12, 4), y: expect.closeTo(3.9, 4) };
  expect(metadata[2]).toMatchObject({
    frame: 2,
    frameCount: 3,
    pattern: 'volume',
    scale,
    scaleSource: 'header',
    eye: niftis.includes(file) ? undefined : 'OS',
  });
  expect(JSON.stringify(metadata)).not.toContain('CANARY');
});

test('a multi-page TIFF has no scale, regardless of its DPI, and baseline JPEG is nearly exact', async () => {
  const tiff = await readAcquisition(getFixturePath('pages.tif'));
  expect(tiff.images).toEqual(IMAGES);
  expect(tiff.facts[0]!.scale).toBeUndefined();
  const { images } = await readAcquisition(getFixturePath('jpeg-baseline.dcm'));
  expect(
    Math.max(...images[2]!.pixels.map((value, index) => Math.abs(value - IMAGES[2]!.pixels[index]!))),
  ).toBeLessThanOrEqual(2);
});

test('frame positions and acquisition times are read', async () => {
  const readOffsetsUm = async (file: string) =>
    (await readAcquisition(file)).facts.map(({ course, offsetUm }) =>
      Math.round(course?.kind === 'line' ? 12 * course.start[1] : offsetUm!),
    );
  expect(await readOffsetsUm(vol)).toEqual([2000, 1880, 1760]);
  expect(await readOffsetsUm(xml)).toEqual([2000, 1880, 1760]);
  expect(await readOffsetsUm(dicoms[0]!)).toEqual([420, 300, 60]);
  expect(await readOffsetsUm(niftis[0]!)).toEqual([0, 120, 240]);
  for (const file of [vol, dicoms[0]!])
    expect((await readAcquisition(file)).facts[0]!.acquiredAt).toBe('2024-03-05T09:30:15');
});

test('the scan pattern is derived from the frame positions', async () => {
  const detectPattern = async (...endpointLists: number[][]) => {
    const { facts: metadata } = await readAcquisition(
      writeTestFile(
        getTempPath('pattern.vol'),
        encodeVol({ ...EXPORT, frames: endpointLists.map((endpointsMm) => ({ image: IMAGES[0]!, endpointsMm })) }),
      ),
    );
    return `${metadata[0]!.pattern} of ${metadata[0]!.frameCount}`;
  };
  expect(await detectPattern([1, 1, 1.24, 1])).toBe('line of 1');
  expect(await detectPattern([1, 1, 1 + 0.24 / (2 * Math.PI), 1])).toBe('circle of 1');
  expect(await detectPattern([0.88, 1, 1.12, 1], [1, 0.88, 1, 1.12])).toBe('radial of 2');
  expect(await detectPattern([1, 1, 1.24, 1], [1, 1, 1.24, 1])).toBe('line of 1');
});

test('a scale comes from the manifest, else the header, else the option, and never an implausible header', () => {
  const [a, b, c] = [10, 11, 12].map((x) => ({ x, y: 4 }));
  const selectScale = (manifest?: typeof a, header?: typeof a, option?: typeof a) => {
    const file = { source: '', manifest: { file: '', line: 1, others: {}, scale: manifest } };
    const { scale, scaleSource, scaleProblem } = describeFrames(
      file,
      { scale: header, framePositions: [{}], frames: [] },
      0,
      option,
    )[0]!;
    return scaleProblem ?? `${scale?.x} ${scaleSource}`;
  };
  expect(selectScale(a, b, c)).toBe('10 manifest');
  expect(selectScale(undefined, b, c)).toBe('11 header');
  expect(selectScale(undefined, { x: 1000, y: 1000 }, c)).toBe('12 option');
  expect(selectScale(undefined, { x: 1000, y: 1000 })).toContain('1000 x 1000 is not a plausible scale');
});

function patchInt32(file: string, offset: number, value: number): Buffer {
  const bytes = readFileSync(file);
  bytes.writeInt32LE(value, offset);
  return bytes;
}

test.each([
  ['a.E2E', () => 'CMDb', 'as .vol or as XML'],
  ['a.fda', () => 'FOCT', 'as OPT DICOM'],
  ['zeiss.dcm', () => readFileSync(getFixturePath('zeiss.dcm')), 'Zeiss has obfuscated'],
  ['empty.vol', () => '', 'the file is empty'],
  ['text.dcm', () => 'no scan', 'not a PNG'],
  ['text.nii', () => 'no scan'.repeat(100), 'not a NIfTI file'],
  ['wide.vol', () => patchInt32(vol, 12, 2 ** 30), 'exceed the limit of 32 megapixels'],
  ['long.vol', () => patchInt32(vol, 16, 2 ** 30), 'exceed the limit of 4096'],
  ['huge.nii', () => patchInt32(niftis[0]!, 42, 0x7fff7fff), 'exceed the limit of 32 megapixels'],
  ['unwritten.vol', () => readFileSync(vol).fill(0, 4000), 'never written'],
  ['lost/scan.xml', () => readFileSync(xml), 'ENOENT'],
])('%s is rejected with the cause', async (name, contents, cause) => {
  await expect(readAcquisition(writeTestFile(getTempPath(name), contents()))).rejects.toMatchObject({
    name: 'UnreadableInput',
    message: expect.stringContaining(cause),
  });
});

test('a tilted scan whose tissue fills one side has no fundus picture', () => {
  const tilted = generatePlane(400, 200, (x, y) => (y < 20 + x / 4 ? 10 : 220 - (y - x / 4) / 2));
  expect(findFundusPanel(tilted)).toBeUndefined();
  const withFundus = generatePlane(600, 200, (x, y) => (x < 200 ? 200 : tilted.pixels[y * 400 + x - 200]! / 4));
  expect(findFundusPanel(withFundus)).toEqual({ left: 200, width: 400 });
});

test('a fundus DICOM is skipped', () =>
  expect(readAcquisition(getFixturePath('fundus.dcm'))).rejects.toMatchObject({ name: 'SkippedInput' }));

describe.each([vol, xml, dicoms[0]!, dicoms[3]!, dicoms[6]!, ...niftis])('%s', (file) => {
  const bytes = readFileSync(file);
  const readOutcome = (contents: Buffer) =>
    readAcquisition(writeTestFile(getTempPath(`corrupt${/\.[a-z.]+$/.exec(file)![0]}`), contents)).then(
      () => 'read',
      (error) => `${error.name}: ${error.message}`,
    );

  test('is rejected when truncated', async () => {
    const property = fc.asyncProperty(fc.nat(bytes.length - 24), async (length) => {
      expect(await readOutcome(bytes.subarray(0, length))).toMatch(/^(UnreadableInput|SkippedInput): (?!.*CANARY)/);
    });
    await fc.assert(property, { seed: 5, numRuns: 40 });
  });

  test('is read, or rejected without leaking patient data, when bytes are corrupted', async () => {
    const changes = fc.array(
      fc.tuple(fc.nat(Math.min(bytes.length - 1, 2400)), fc.constantFrom(0, 1, 60, 127, 128, 255)),
      { minLength: 1, maxLength: 12 },
    );
    const property = fc.asyncProperty(changes, async (edits) => {
      const corrupted = Buffer.from(bytes);
      for (const [offset, value] of edits) corrupted[offset] = value;
      expect(await readOutcome(corrupted)).toMatch(/^read$|^(UnreadableInput|SkippedInput): (?!.*CANARY)/);
    });
    await fc.assert(property, { seed: 6, numRuns: 100 });
  });
});

const getDataPath = (...parts: string[]) => getInstalledPath('..', 'shared', 'data', ...parts);

describe.skipIf(!existsSync(getDataPath()))('real files', { tags: ['real-scans'] }, () => {
  test.each([1, 2, 3, 4, 5, 6, 7])(
    "line-%i: the foveal pit in the device's segmentation is at the scan centre, with or without a scale",
    async (index) => {
      const { facts: metadata, lines } = await readAcquisition(getDataPath('spectralis', `line-${index}.vol`));
      const surface = { ilm: lines!.ilm!, retina: lines!.bm!.map((row, x) => row - lines!.ilm![x]!) };
      expect(metadata).toMatchObject([{ pattern: 'line', scale: { y: expect.closeTo(3.87, 2) } }]);
      expect(Math.abs(findPit(surface, metadata[0]!.scale)!.column - 384)).toBeLessThan(25);
      expect(Math.abs(findPit(surface)!.column - findPit(surface, metadata[0]!.scale)!.column)).toBeLessThan(5);
    },
  );

  test('a volume gives the same frame positions as .vol and as XML', async () => {
    const readStartPoints = async (file: string) =>
      (await readAcquisition(getDataPath('structure', file))).facts.map(({ course }) =>
        course?.kind === 'line' ? course.start.map(Math.round) : [],
      );
    expect(await readStartPoints('heyex_vol/test_volume.vol')).toEqual(
      await readStartPoints('heyex_xml/test_volume/test_dummy.xml'),
    );
    expect((await readAcquisition(getDataPath('spectralis', 'circle-1.vol'))).facts).toMatchObject([
      { pattern: 'circle', eye: 'OD' },
    ]);
  });

  test('a fundus panel is detected when present, and never in a B-scan without one', async () => {
    for (const name of readdirSync(getDataPath('spectralis')).filter((name) => name.endsWith('.vol'))) {
      const [scan] = (await readAcquisition(getDataPath('spectralis', name))).images;
      const fundus = await sharp(readFileSync(getDataPath('spectralis', name)).subarray(2048, 2048 + 768 ** 2), {
        raw: { width: 768, height: 768, channels: 1 },
      })
        .resize(496)
        .toColourspace('b-w')
        .raw()
        .toBuffer();
      const withFundus = generatePlane(496 + 768, 596, (x, y) =>
        y >= 496 ? 0 : x < 496 ? fundus[y * 496 + x]! : scan!.pixels[y * 768 + x - 496]!,
      );
      expect(findFundusPanel(scan!), name).toBeUndefined();
      expect(Math.abs(findFundusPanel(withFundus)!.left - 496), name).toBeLessThan(60);
    }
    for (const directory of ['macula', 'mgu/validation/images', 'mgu/train/images']) {
      for (const name of readdirSync(getDataPath(directory)))
        expect(findFundusPanel(toGrey(await readPicture(getDataPath(directory, name)))), name).toBeUndefined();
    }
  });
});
