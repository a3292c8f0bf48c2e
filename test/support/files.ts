import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { parse } from 'csv-parse/sync';
import { afterAll } from 'vitest';

/** Creates a directory that is deleted after the test file. Returns a function that resolves paths inside it. */
export function createTempDirectory(): (...parts: string[]) => string {
  const root = mkdtempSync(path.join(tmpdir(), 'choroid-test-'));
  afterAll(() => rmSync(root, { recursive: true, force: true }));
  return (...parts) => path.join(root, ...parts);
}

export function writeTestFile(file: string, contents: string | Uint8Array): string {
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, contents);
  return file;
}

export const readTable = (file: string) => parse<Record<string, string>>(readFileSync(file), { columns: true });
