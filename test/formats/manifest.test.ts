import { expect, test } from 'vitest';
import { readManifest } from '../../src/formats/manifest.ts';
import { writeTestFile, createTempDirectory } from '../support/files.ts';

const getTempPath = createTempDirectory();
const readManifestText = (text: string | Buffer, names = ['a/é.png', 'b/2.png']) =>
  readManifest(writeTestFile(getTempPath('manifest.csv'), text), names);

test.each([
  'file,subject,eye,scale_x_um,scale_y_um,fovea,Visit No\na/é.png,007,OD,11.49,3.87,381,"1,5"\nb/2.png,,,,,,\n',
  '\ufeffStudy 1;;;\r\n\r\nFile;Subject;Eye;Scale;Fovea column;Visit No\r\n.\\a\\e\u0301.png;007;right;11,49 x 3,87;381,0;1,5\r\n;;;;;\r\n2.png\r\nc.png;9',
  'Visit No\tscale\t eye \tfovea\tsubject\tfile\t\n1,5\t11.49,3.87\tr\t381\t007\té.png\t\n\t\t\t\t\tb/2.png',
])('parses %j', async (text) => {
  const rows = await readManifestText(text);
  expect(rows.get('a/é.png')).toMatchObject({
    subject: '007',
    eye: 'OD',
    scale: { x: 11.49, y: 3.87 },
    fovea: { column: 381 },
    others: { 'Visit No': '1,5' },
  });
  expect(rows.get('b/2.png')).toMatchObject({ eye: undefined, scale: undefined, fovea: undefined });
});

test.each([
  ['name,eye\n2.png,OD', 'no line has the heading file'],
  ['file,eye\n2.png,both', 'line 2 has the eye "both"'],
  ['file,scale\n2.png,0.011 x 0.004', 'not a plausible scale'],
  ['file,scale\n2.png,3.87 x 11.49', 'not a plausible scale'],
  ['file;scale\n2.png;11,49', 'not a plausible scale'],
  ['file,scale_x_um\n2.png,11', 'needs a lateral and an axial scale'],
  ['file,fovea\n2.png,-1', '0 or more'],
  ['file\n2.png\nb/2.png', 'lines 2 and 3 are both for b/2.png'],
  ['file\n2.png\ne.png', 'line 3 is for e.png, which is not an input, and a/é.png has no line'],
  [Buffer.from('file\né.png', 'latin1'), 'CSV UTF-8'],
])('rejects %j with the cause', (text, cause) => expect(readManifestText(text)).rejects.toThrow(cause));

test('rejects a file name that matches inputs in two directories', () =>
  expect(readManifestText('file\n1.png', ['a/1.png', 'b/1.png'])).rejects.toThrow('matches both a/1.png and b/1.png'));
