import { globSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { brotliCompressSync, brotliDecompressSync } from 'node:zlib';

export const FIXTURE_DIRECTORY = path.join(import.meta.dirname, 'fixtures', '0.1.0');

/** Large, compressible files are stored with Brotli, under their name plus `.br`. */
const COMPRESSED_FILES = /\.(vol|npy)$|\.(boundaries|profile)\.csv$|corrections[\\/]/;

function listFiles(directory: string, patterns: string[]): string[] {
  return globSync(patterns, { cwd: directory }).filter((name) => statSync(path.join(directory, name)).isFile());
}

function writeFile(file: string, contents: Uint8Array): void {
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, contents);
}

/** Stores the files of `directory` that match the glob `patterns` as fixtures. */
export function packFixtures(directory: string, patterns: string[]): void {
  for (const name of listFiles(directory, patterns)) {
    const contents = readFileSync(path.join(directory, name));
    if (COMPRESSED_FILES.test(name))
      writeFile(path.join(FIXTURE_DIRECTORY, `${name}.br`), brotliCompressSync(contents));
    else writeFile(path.join(FIXTURE_DIRECTORY, name), contents);
  }
}

/** Restores every fixture into `directory`, byte for byte as the release wrote it. */
export function unpackFixtures(directory: string): void {
  for (const name of listFiles(FIXTURE_DIRECTORY, ['**'])) {
    const contents = readFileSync(path.join(FIXTURE_DIRECTORY, name));
    if (name.endsWith('.br')) writeFile(path.join(directory, name.slice(0, -3)), brotliDecompressSync(contents));
    else writeFile(path.join(directory, name), contents);
  }
}
