import koffi, { type LibraryHandle } from 'koffi';
import { pinLibrary } from '../c-runtime.ts';

/** Loads a driver library. Undefined means that the machine has no such driver. */
export function openSystemLibrary(names: { linux: string; win32: string }): LibraryHandle | undefined {
  try {
    const library = koffi.load(process.platform === 'win32' ? names.win32 : names.linux);
    pinLibrary(names.linux);
    return library;
  } catch {
    return undefined;
  }
}

export const readCString = (bytes: Buffer): string => bytes.toString('utf8', 0, bytes.indexOf(0));
