import { stat } from 'node:fs/promises';
import { hasErrorCode } from '../../util/errors.ts';
import { isDicom, isHeidelbergXml, readSignature } from './open-scan-file.ts';
import { isVol } from './vol.ts';

export const NON_SYSTEM_FILE_NAMES = /^(?!(thumbs\.db|desktop\.ini)$)/i;
/** Names that copy and sync programs give to incomplete files. */
export const TEMPORARY_NAMES = /^~|(~|\.(tmp|temp|part|partial|filepart|crdownload|download|!sync))$/i;
/** Includes unsupported formats, so that each such file gets a result row with the reason. */
const SCAN_NAMES = /\.(png|jpe?g|tiff?|bmp|vol|dcm|dicom|nii|nii\.gz|e2e|fda|fds|gif|webp|jp2)$/i;

export interface FileKind {
  /** The reason for skipping the file. Undefined for a scan. */
  skipReason?: string;
  /** Paths of the image files that belong to an XML export. */
  parts: string[];
}

const NOT_A_SCAN = { skipReason: 'Not a scan.', parts: [] };

export const describeExportPart = (exportName: string): string => `Part of ${exportName}.`;

/**
 * Checks the extension, then the content, since DICOM files often have no extension. An unreadable file is classified
 * as a scan, so that its error is reported when it is opened.
 */
export async function detectFileKind(file: string): Promise<FileKind> {
  if (SCAN_NAMES.test(file)) return { parts: [] };
  try {
    const { size } = await stat(file);
    const signature = await readSignature(file, size);
    if (isHeidelbergXml(signature))
      return { parts: await (await import('./heidelberg-xml.ts')).listExportImages(file, size) };
    const isScan = isDicom(signature) || isVol(signature) || (size === 0 && /\.xml$/i.test(file));
    return isScan && !/DICOMDIR$/i.test(file) ? { parts: [] } : NOT_A_SCAN;
  } catch (error) {
    return hasErrorCode(error, 'ENOENT') ? NOT_A_SCAN : { parts: [] };
  }
}

export const listScanFiles = async (file: string): Promise<string[]> => [file, ...(await detectFileKind(file)).parts];
