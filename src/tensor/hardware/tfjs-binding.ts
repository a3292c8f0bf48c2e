import { createRequire } from 'node:module';
import { hasErrorCode } from '../../util/errors.ts';

/** The entry file of the optional `@tensorflow/tfjs-node-gpu`, if it is installed. */
export function findTfjsBinding(): string | undefined {
  try {
    return createRequire(import.meta.url).resolve('@tensorflow/tfjs-node-gpu');
  } catch (error) {
    if (hasErrorCode(error, 'MODULE_NOT_FOUND')) return undefined;
    throw error;
  }
}
