import { InputError, getErrorMessage } from '../util/errors.ts';
import { parseNumber, readTable, type Table } from './table.ts';

type BoundaryLines = Record<'ilm' | 'bm' | 'csi', Float64Array>;

function parseBoundaryLines({ keys, rows }: Table, width: number, height: number): BoundaryLines {
  if (keys.includes('bm') && keys.includes('rpe'))
    throw new Error('it has both the headings bm and rpe, which name the same boundary');
  const header = keys.map((key) => (key === 'rpe' ? 'bm' : key));
  if (!header.includes('column') || !header.includes('bm'))
    throw new Error(`expected the headings column, bm and csi; found ${keys.join(', ')}`);

  const createEmptyLine = () => new Float64Array(width).fill(NaN);
  const lines = { ilm: createEmptyLine(), bm: createEmptyLine(), csi: createEmptyLine() };
  const seenColumns = new Set<number>();
  for (const { line, cells } of rows) {
    const createLineError = (problem: string) => new Error(`line ${line} ${problem}`);
    const parseCell = (name: string) => parseNumber(cells[header.indexOf(name)] ?? '', line);
    const x = parseCell('column');
    if (!Number.isInteger(x) || x < 0 || x >= width)
      throw createLineError(`is for column ${x}, and the image has columns 0 to ${width - 1}`);
    if (seenColumns.has(x)) throw createLineError(`repeats column ${x}`);
    seenColumns.add(x);
    for (const name of ['ilm', 'bm', 'csi'] as const) {
      if (parseCell(name) > height)
        throw createLineError(`has ${name} at row ${parseCell(name)}, and the image has ${height} rows`);
      if (parseCell(name) > 0) lines[name][x] = parseCell(name);
    }
    const [ilm, bm, csi] = [lines.ilm[x]!, lines.bm[x]!, lines.csi[x]!];
    if (ilm > bm || bm > csi || ilm > csi)
      throw createLineError(`has boundaries that cross (ilm ${ilm}, bm ${bm}, csi ${csi}); rows count from the top`);
  }
  return lines;
}

/**
 * Reads a CSV file of `column,ilm,bm,csi` for an image of the given size. An empty cell, NaN or 0 means no boundary.
 */
export async function readBoundaryTable(
  file: string,
  { width, height }: { width: number; height: number },
): Promise<BoundaryLines> {
  try {
    return parseBoundaryLines(await readTable(file, 'csi'), width, height);
  } catch (error) {
    throw new InputError(`Cannot read the boundaries: ${getErrorMessage(error).replace(file, 'the file')}.`);
  }
}
