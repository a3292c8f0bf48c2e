import { getErrorMessage, UsageError } from '../util/errors.ts';
import { describeImplausibleScale, isPlausibleScale, type Scale } from './scale.ts';
import { parseEye, type Eye } from './scans/acquisition.ts';
import { parseNumber, readTable, type Table } from './table.ts';

/** User-supplied metadata for one file. */
export interface ManifestRow {
  file: string;
  line: number;
  subject?: string;
  group?: string;
  eye?: Eye;
  scale?: Scale;
  spacingUm?: number;
  pattern?: 'line' | 'circle' | 'volume';
  firstFrame?: 'superior' | 'inferior';
  fovea?: { column: number; frame?: number };
  /** Unrecognised columns, keyed by heading. */
  others: Record<string, string>;
}

const KNOWN_KEYS = new Set([
  'file',
  'subject',
  'group',
  'eye',
  'scale',
  'scale_x',
  'scale_y',
  'scale_x_um',
  'scale_y_um',
  'spacing_um',
  'pattern',
  'first_frame',
  'fovea',
  'fovea_column',
  'fovea_frame',
]);

/** Splits at x, ×, ; or /. If none is present, splits at commas, which then cannot be decimal separators. */
const splitScale = (text: string) => text.split(/[x×;/]/i.test(text) ? /[x×;/]/i : ',').map((part) => part.trim());

function parseRow({ headings, keys }: Table, { line, cells }: Table['rows'][number]): ManifestRow {
  const createLineError = (problem: string) => new Error(`line ${line} ${problem}`);
  const getCell = (key: string) => cells[keys.indexOf(key)] || undefined;
  function parseOptionalNumber(cellText = '', min = 0): number | undefined {
    const value = parseNumber(cellText, line);
    if (value < min) throw createLineError(`has the value ${cellText}; expected ${min} or more`);
    return Number.isNaN(value) ? undefined : value;
  }
  function parseChoice<Choice extends string>(key: string, choices: Choice[]): Choice | undefined {
    const match = choices.find((candidate) => candidate === getCell(key)?.toLowerCase());
    if (getCell(key) && !match)
      throw createLineError(`has the ${key} "${getCell(key)}"; expected ${choices.join(' or ')}`);
    return match;
  }

  const file = getCell('file')?.replaceAll('\\', '/').replace(/^\.\//, '').normalize();
  if (!file) throw createLineError('has an empty file column');
  const eye = parseEye(getCell('eye'));
  if (getCell('eye') && !eye)
    throw createLineError(`has the eye "${getCell('eye')}"; expected OD, OS, R, L, right or left`);
  const [x, y, ...extraValues] = (
    getCell('scale')
      ? splitScale(getCell('scale')!)
      : ['x', 'y'].map((axis) => getCell(`scale_${axis}_um`) ?? getCell(`scale_${axis}`))
  ).map((part) => parseOptionalNumber(part));
  if (extraValues.length > 0 || (x === undefined) !== (y === undefined))
    throw createLineError('needs a lateral and an axial scale, such as 11.49 x 3.87');
  const scale = x === undefined ? undefined : { x, y: y! };
  if (scale && !isPlausibleScale(scale)) throw createLineError(`is invalid: ${describeImplausibleScale(scale)}`);
  const [column, frame] = [
    parseOptionalNumber(getCell('fovea_column') ?? getCell('fovea')),
    parseOptionalNumber(getCell('fovea_frame')),
  ];
  if (frame !== undefined && (column === undefined || !Number.isInteger(frame)))
    throw createLineError(`has the fovea_frame ${frame}; expected an integer, together with a fovea_column`);

  return {
    file,
    line,
    subject: getCell('subject'),
    group: getCell('group'),
    eye,
    scale,
    spacingUm: parseOptionalNumber(getCell('spacing_um'), 1),
    pattern: parseChoice('pattern', ['line', 'circle', 'volume']),
    firstFrame: parseChoice('first_frame', ['superior', 'inferior']),
    fovea: column === undefined ? undefined : { column, frame },
    others: Object.fromEntries(
      keys.flatMap((key, index) => (key && !KNOWN_KEYS.has(key) ? [[headings[index]!, cells[index] ?? '']] : [])),
    ),
  };
}

/** Maps each of `names` to its row, if any. A row's `file` may be a path suffix that matches exactly one name. */
function matchRows(rows: ManifestRow[], names: string[]): Map<string, ManifestRow> {
  const namesBySuffix = new Map<string, string[]>();
  for (const name of names) {
    name
      .normalize()
      .split('/')
      .forEach((_, index, parts) => {
        const suffix = parts.slice(index).join('/');
        namesBySuffix.getOrInsert(suffix, []).push(name);
      });
  }
  const matched = new Map<string, ManifestRow>();
  for (const row of rows) {
    const candidates = namesBySuffix.get(row.file) ?? [];
    const [name, otherName] = candidates.some((candidate) => candidate.normalize() === row.file)
      ? candidates.filter((candidate) => candidate.normalize() === row.file)
      : candidates;
    if (otherName)
      throw new Error(`line ${row.line} matches both ${name} and ${otherName}; add the directory to its file column`);
    if (name && matched.has(name))
      throw new Error(`lines ${matched.get(name)!.line} and ${row.line} are both for ${name}`);
    if (name) matched.set(name, row);
  }
  return matched;
}

export async function readManifest(file: string, names: string[]): Promise<Map<string, ManifestRow>> {
  try {
    const table = await readTable(file, 'file');
    const rows = table.rows.map((row) => parseRow(table, row));
    const matched = matchRows(rows, names);
    // Extra rows are allowed. An unmatched row together with an unlisted input probably indicates a typo.
    const matchedRows = new Set(matched.values());
    const [unmatchedRow, unlistedName] = [
      rows.find((row) => !matchedRows.has(row)),
      names.find((name) => !matched.has(name)),
    ];
    if (unmatchedRow && unlistedName)
      throw new Error(
        `line ${unmatchedRow.line} is for ${unmatchedRow.file}, which is not an input, and ${unlistedName} has no line`,
      );
    return matched;
  } catch (error) {
    throw new UsageError(`Cannot use the manifest ${file}: ${getErrorMessage(error)}.`);
  }
}
