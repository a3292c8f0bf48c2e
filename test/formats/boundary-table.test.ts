import { expect, test } from 'vitest';
import { extractBoundaries, rasterizeBoundaries } from '../../src/choroid/labelled-boundaries.ts';
import { readBoundaryTable } from '../../src/formats/boundary-table.ts';
import { writeTestFile, createTempDirectory } from '../support/files.ts';

const getTempPath = createTempDirectory();
const size = { width: 3, height: 20 };
const readBoundaryText = (text: string | Buffer) =>
  readBoundaryTable(writeTestFile(getTempPath('lines.csv'), text), size);
const LINES = {
  ilm: Float64Array.of(2, 3, NaN),
  bm: Float64Array.of(8.25, NaN, 9),
  csi: Float64Array.of(12, NaN, 14.75),
};

test.each([
  'column,ilm,bm,csi\n0,2,8.25,12\n1,3,,\n2,,9,14.75\n',
  '\ufeffLines, by hand\r\n\r\nColumn;ILM;RPE;CSI\r\n0;2;8,25;12\r\n;;;\r\n1;3;NaN;0\r\n2;;9;14,75',
  'csi\tnote\tbm\tilm\tcolumn\r14.75\ta "b"\t9\t\t2\r12\t\t8.25\t2\t0\r\t\t\t3\t1\r',
  '"column", "ilm", "bm", "csi",\n0, 2, "8,25", 1.2e1,\n1, 3\n2, NA, 9, 14.75,\n',
])('parses %j', async (text) => expect(await readBoundaryText(text)).toEqual(LINES));

test.each([
  ['0,2,8,12', 'no line has the heading csi'],
  [Buffer.from('\ufeffcolumn,ilm,bm,csi\n', 'utf16le'), 'must be UTF-8'],
  ['column,ilm,bm,csi\n1,2,8,12\n2,2,8,12\n3,2,8,12', 'line 4 is for column 3, and the image has columns 0 to 2'],
  ['column,ilm,bm,csi\n0,2,8,25,12', 'line 2 has more cells'],
  ['column,ilm,bm,csi\n0,2,8px,12', 'line 2 has "8px"'],
  ['column,ilm,bm,csi\n0,2,12,8', 'boundaries that cross (ilm 2, bm 12, csi 8)'],
  ['column,ilm,bm,csi\n0,2,8,120', 'the image has 20 rows'],
  ['column,ilm,bm,csi\n0,2,8,12\n0,2,8,12', 'repeats column 0'],
  ['column,rpe,bm,csi\n0,2,8,12', 'both the headings bm and rpe'],
])('rejects %j with the cause', (text, cause) => expect(readBoundaryText(text)).rejects.toThrow(cause));

test('boundaries round-trip through labels, rounded to the nearest row', () => {
  expect(extractBoundaries(rasterizeBoundaries(LINES, size, true))).toEqual({
    ilm: Float64Array.of(2, NaN, NaN),
    bm: Float64Array.of(8, NaN, 9),
    csi: Float64Array.of(12, NaN, 15),
  });
});
