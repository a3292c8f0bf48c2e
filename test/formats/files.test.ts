import { symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { formatCsv } from '../../src/formats/csv.ts';
import { findFiles } from '../../src/formats/find-files.ts';
import { decodeSafetensors, encodeSafetensors } from '../../src/formats/safetensors.ts';
import { writeTestFile, createTempDirectory } from '../support/files.ts';

const getTempPath = createTempDirectory();

test('formatCsv escapes formulas but not negative numbers, and writes a missing value as an empty cell', () => {
  const rows = [{ a: '=SUM(1)', b: -1.23456789 }, { a: 'x,"y"', b: NaN }, { a: '-2+3', b: 12345678 }, { a: '眼' }];
  expect(formatCsv(['a', 'b'], rows)).toBe(`a,b\n'=SUM(1),-1.23457\n"x,""y""",\n'-2+3,12345678\n眼,\n`);
});

test('safetensors has the published layout, and a truncated file is rejected at every length', () => {
  const contents = { tensors: new Map([['w', { shape: [1, 2], values: Float32Array.of(1, -2) }]]) };
  const bytes = encodeSafetensors(contents);
  const header = '{"w":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}}';
  expect(bytes).toEqual(
    Buffer.concat([
      Buffer.from('3800000000000000', 'hex'),
      Buffer.from(header),
      Buffer.from('0000803f000000c0', 'hex'),
    ]),
  );
  expect(decodeSafetensors(bytes)).toEqual(contents);
  for (let length = 0; length < bytes.length; length++)
    expect(() => decodeSafetensors(bytes.subarray(0, length))).toThrow('truncated');
});

test('findFiles sorts naturally, and skips hidden files, marked directories and symbolic link cycles', async () => {
  for (const name of [
    'b10.png',
    'b9.PNG',
    'a/ü 1.png',
    '._b9.png',
    'Thumbs.db',
    '.git/x.png',
    'old/marker',
    'old/scans/x.png',
  ])
    writeTestFile(getTempPath('tree', name), '');
  symlinkSync(getTempPath('tree'), getTempPath('tree/a/loop'));
  symlinkSync(getTempPath('nowhere'), getTempPath('tree/lost.png'));
  const found = await findFiles(getTempPath('tree'), { names: /\.png$/i, skipMarker: 'marker' });
  expect(found.map(({ name }) => name)).toEqual(['a/ü 1.png', 'b9.PNG', 'b10.png', 'lost.png']);
});
