import { readFileSync } from 'node:fs';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { getErrorMessage } from '../../src/util/errors.ts';
import { readPicture } from '../../src/formats/picture.ts';
import { toGrey } from '../../src/imaging/grey.ts';
import { writeTestFile, createTempDirectory } from '../support/files.ts';

const getTempPath = createTempDirectory();
const [width, height] = [13, 9];
const pixels = Uint8Array.from({ length: width * height }, (_, index) => (index * 53) % 256);
const createGreyImage = () => sharp(pixels, { raw: { width, height, channels: 1 } });
const create16BitImage = (scale: number) =>
  sharp(
    Uint16Array.from(pixels, (value) => value * scale),
    { raw: { width, height, channels: 1 } },
  ).toColourspace('grey16');

/** Eight bits per pixel, bottom row first, with a palette that runs from white to black. */
function encodePaletteBmp(): Buffer {
  const [stride, start] = [16, 54 + 1024];
  const file = Buffer.alloc(start + stride * height);
  file.write('BM');
  for (const [offset, value] of [
    [2, file.length],
    [10, start],
    [14, 40],
    [18, width],
    [22, height],
    [26, 1 + (8 << 16)],
  ])
    file.writeUInt32LE(value!, offset);
  for (let index = 0; index < 256; index++) file.fill(255 - index, 54 + 4 * index, 57 + 4 * index);
  pixels.forEach(
    (value, index) => (file[start + (height - 1 - Math.floor(index / width)) * stride + (index % width)] = 255 - value),
  );
  return file;
}

test.each(
  Object.entries({
    'grey.png': () => createGreyImage().toColourspace('b-w').png().toBuffer(),
    'rgb.png': () => createGreyImage().png().toBuffer(),
    'rgba.png': () => createGreyImage().ensureAlpha(0.5).png().toBuffer(),
    'grey-alpha.png': () => createGreyImage().ensureAlpha().toColourspace('b-w').png().toBuffer(),
    '16-bit.png': () => create16BitImage(257).png().toBuffer(),
    '12-bit.png': () => create16BitImage(16).png().toBuffer(),
    '16-bit.tif': () => create16BitImage(256).tiff({ compression: 'lzw' }).toBuffer(),
    'rgb.TIFF': () => createGreyImage().tiff({ compression: 'none' }).toBuffer(),
    'palette.bmp': encodePaletteBmp,
    'really-a-bmp.png': encodePaletteBmp,
  }),
)('%s gives the same pixels', async (name, encode) => {
  expect(toGrey(await readPicture(writeTestFile(getTempPath(name), await encode())))).toEqual({
    width,
    height,
    pixels,
  });
});

test('a JPEG is read', async () => {
  const { pixels: decoded } = toGrey(
    await readPicture(
      writeTestFile(getTempPath('scan.jpg'), await createGreyImage().jpeg({ quality: 100 }).toBuffer()),
    ),
  );
  expect(Math.max(...Array.from(pixels, (value, index) => Math.abs(value - decoded[index]!)))).toBeLessThanOrEqual(2);
});

test('an unreadable file is rejected with the cause, and without its path', async () => {
  const large = sharp(Buffer.from(readFileSync(process.execPath).subarray(0, 90_000)), {
    raw: { width: 300, height: 300, channels: 1 },
  });
  const truncateToHalf = (bytes: Buffer) => bytes.subarray(0, bytes.length / 2);
  const oversizedBmp = encodePaletteBmp().fill(0x40, 18, 20).fill(0x40, 22, 24);
  const pages = sharp(new Uint8Array(32), { raw: { width: 4, height: 8, pageHeight: 4, channels: 1 } }).tiff();
  const cases: [string | Buffer, RegExp][] = [
    ['', /is empty/],
    ['not a picture', /not a PNG/],
    ['<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>', /it is svg/],
    [truncateToHalf(await large.clone().png().toBuffer()), /truncated/],
    [truncateToHalf(await large.clone().jpeg().toBuffer()), /truncated/],
    [encodePaletteBmp().subarray(0, 1100), /too short/],
    [oversizedBmp, /32 megapixels/],
    [await pages.toBuffer(), /2 pages/],
  ];
  for (const [bytes, cause] of cases) {
    await expect(readPicture(writeTestFile(getTempPath('bad.png'), bytes))).rejects.toMatchObject({
      name: 'UnreadableInput',
      message: expect.stringMatching(cause),
    });
  }
  await expect(readPicture(getTempPath('missing.png'))).rejects.toThrow(/^Cannot read the image: ENOENT[^/\\]*$/);
});

test('the error for a corrupt file does not depend on concurrent decoding', async () => {
  const intact = await createGreyImage().png({ compressionLevel: 0 }).toBuffer();
  const files = [intact, intact.subarray(0, intact.length / 2), intact.subarray(0, 20)].map((bytes, index) =>
    writeTestFile(getTempPath(`concurrent-${index}.png`), bytes),
  );
  const readOutcome = (file: string) => readPicture(file).then(() => 'read', getErrorMessage);
  const sequentialOutcomes = [await readOutcome(files[0]!), await readOutcome(files[1]!), await readOutcome(files[2]!)];
  expect(new Set(sequentialOutcomes).size).toBe(3);
  const concurrentOutcomes = await Promise.all(
    Array.from({ length: 900 }, (_, index) => readOutcome(files[index % 3]!)),
  );
  expect(concurrentOutcomes.filter((reason, index) => reason !== sequentialOutcomes[index % 3])).toEqual([]);
});
