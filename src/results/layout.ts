// The names of everything that `segment`, `watch` and `review` put in an output directory. Paths are relative to that
// directory and use forward slashes. The report page also imports this module, so it must not import from Node.

export const LEDGER_FILE = 'ledger.jsonl';
export const REPORT_FILE = 'report.html';
export const getTableFile = (tableName: string): string => `${tableName}.csv`;

/** No stage lists it in `writes`, so no run deletes it, not even with --overwrite. */
export const CORRECTIONS_DIRECTORY = 'corrections';

/** Holds every incomplete file, so deleting it is the only recovery that a killed run needs. */
export const STAGING_DIRECTORY = '.drafts';
/** Exists in a run's own subdirectory of STAGING_DIRECTORY while the run is alive. */
export const RUNNING_MARKER = 'running';

/** Each of these has a subdirectory for every input file, at the file's `source` path. */
export const EVIDENCE_DIRECTORY = 'evidence';
export const SCANS_DIRECTORY = 'scans';
export const MAPS_DIRECTORY = 'maps';

/** A map is named after the first frame of its acquisition. */
const DIRECTORY_BY_FILE_KIND = {
  'evidence.zst': EVIDENCE_DIRECTORY,
  'boundaries.csv': SCANS_DIRECTORY,
  'profile.csv': SCANS_DIRECTORY,
  'overlay.jpg': SCANS_DIRECTORY,
  'labels.png': SCANS_DIRECTORY,
  'map.json': MAPS_DIRECTORY,
  'thickness.npy': MAPS_DIRECTORY,
  'thickness.png': MAPS_DIRECTORY,
  'cvi.npy': MAPS_DIRECTORY,
  'cvi.png': MAPS_DIRECTORY,
} as const;

export type FrameFileKind = keyof typeof DIRECTORY_BY_FILE_KIND;

/** In the name of each file that derives from corrections. Such a file lies beside the automatic one. */
export const REVIEWED_INFIX = '.reviewed.';

/** Returns the text between the frame number and the kind in a file's name. */
export const getFileInfix = (isReviewed: boolean): string => (isReviewed ? REVIEWED_INFIX : '.');

export const getDirectoryForKind = (kind: FrameFileKind): string => DIRECTORY_BY_FILE_KIND[kind];

export const getSourceDirectory = (directory: string, source: string): string => `${directory}/${source}`;

export interface FrameId {
  /** The input file's path, relative to the input directory. */
  source: string;
  frame: number;
}

/** For example `scans/visit-1/a.vol/12.overlay.jpg`. */
export const getFramePath = ({ source, frame }: FrameId, kind: FrameFileKind, infix = getFileInfix(false)): string =>
  `${getSourceDirectory(getDirectoryForKind(kind), source)}/${frame}${infix}${kind}`;

export interface CorrectionId {
  /** The content hash of the input file. */
  content: string;
  frame: number;
  revision: number;
}

export const formatCorrectionPrefix = ({ content, frame }: Omit<CorrectionId, 'revision'>): string =>
  `${content}.${frame}.`;

export const formatCorrectionName = (id: CorrectionId): string => `${formatCorrectionPrefix(id)}${id.revision}.json`;

/** Returns undefined if `fileName` is not the name of a file in CORRECTIONS_DIRECTORY. */
export function parseCorrectionName(fileName: string): CorrectionId | undefined {
  const [, content, frame, revision] = /^([\da-f]{64})\.(\d+)\.(\d+)\.json$/.exec(fileName) ?? [];
  return content ? { content, frame: Number(frame), revision: Number(revision) } : undefined;
}
