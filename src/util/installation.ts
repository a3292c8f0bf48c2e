import { createRequire } from 'node:module';
import path from 'node:path';

const require = createRequire(import.meta.url);
const manifestPath = require.resolve('choroid-pipeline/package.json');

export const version = (require(manifestPath) as { version: string }).version;

/** The absolute path of a file that ships in this package. */
export const getInstalledPath = (...parts: string[]): string => path.join(path.dirname(manifestPath), ...parts);

/** The names that select a model shipped in this package, wherever a model directory is expected. */
export const BUNDLED_MODEL = 'bundled';
/** The model that `bundled` selected in release 0.1.0. */
export const PREVIOUS_BUNDLED_MODEL = 'bundled-0.1';

export const isShippedModel = (name: string): boolean => name === BUNDLED_MODEL || name === PREVIOUS_BUNDLED_MODEL;

export const resolveModelDirectory = (directoryOrName: string): string =>
  isShippedModel(directoryOrName) ? getInstalledPath('models', directoryOrName) : directoryOrName;
