import type { FileMetadata, FrameMetadata } from '../../choroid/frame-metadata.ts';
import { ETDRS_COLUMNS } from '../../choroid/measure/etdrs.ts';
import { FOVEAL_COLUMNS, WHOLE_SCAN_COLUMNS } from '../../choroid/measure/line-values.ts';
import { addSdColumns } from '../../choroid/measure/measurement.ts';
import { SECTOR_COLUMNS } from '../../choroid/measure/sectors.ts';
import type { Row } from '../../formats/csv.ts';

const DESCRIPTION = [
  'status',
  'reason',
  'reason_code',
  'review',
  'subject',
  'group',
  'eye',
  'pattern',
  'scale_x_um',
  'scale_y_um',
  'scale_source',
];
const FOVEA = ['fovea_frame', 'fovea_column', 'fovea_source'];
const METHOD = [
  'thickness_method',
  'width_um',
  'cvi_method',
  'cvi_niblack_method',
  'quality_control',
  'model',
  'acquired_at',
];
const VALUES = addSdColumns([...FOVEAL_COLUMNS, ...WHOLE_SCAN_COLUMNS]);

export const MEASUREMENT_COLUMNS = ['source', 'frame', ...DESCRIPTION, ...FOVEA.slice(1), ...VALUES, ...METHOD];
export const ACQUISITION_COLUMNS = [
  'source',
  'first_frame',
  'frames',
  ...DESCRIPTION,
  ...FOVEA,
  ...VALUES,
  ...addSdColumns([...ETDRS_COLUMNS, ...SECTOR_COLUMNS]),
  ...METHOD,
];

export const TABLES = {
  measurements: MEASUREMENT_COLUMNS,
  acquisitions: ACQUISITION_COLUMNS,
  estimates: [
    'source',
    'frame',
    'first_frame',
    'measurement',
    'estimate',
    'sd',
    'reason_code',
    'subject',
    'group',
    'eye',
    'model',
  ],
  skipped: ['source', 'reason'],
};

const FILE_COLUMNS = new Set(['source', 'acquired_at', ...DESCRIPTION.slice(DESCRIPTION.indexOf('subject'))]);
const BUILT_IN_COLUMNS = new Set([...MEASUREMENT_COLUMNS, ...ACQUISITION_COLUMNS]);

/** Returns the cells that describe a file, including the manifest's extra columns. */
export function describeFile(metadata: FileMetadata & Partial<FrameMetadata>, includeTime: boolean): Row {
  const { source, manifest, eye, pattern, scale, scaleSource, acquiredAt } = metadata;
  // A manifest column with the name of a built-in one gets a prefix, so it cannot be mistaken for a result.
  const manifestCells = Object.entries(manifest?.others ?? {}).map(([heading, text]) => [
    BUILT_IN_COLUMNS.has(heading) ? `manifest_${heading}` : heading,
    text,
  ]);
  return {
    ...Object.fromEntries(manifestCells),
    source,
    subject: manifest?.subject,
    group: manifest?.group,
    eye: eye ?? manifest?.eye,
    pattern,
    scale_x_um: scale?.x,
    scale_y_um: scale?.y,
    scale_source: scaleSource,
    acquired_at: includeTime ? acquiredAt : undefined,
  };
}

/** Returns the cells of `row` that `describeFile` produced. */
export const pickDescription = (row: Row): Row =>
  Object.fromEntries(
    Object.entries(row).filter(([column]) => FILE_COLUMNS.has(column) || !BUILT_IN_COLUMNS.has(column)),
  );
