import { z } from 'zod';
import type { DatasetEntry } from './scan-reference.ts';

export const getSubject = ({ reference, key }: DatasetEntry): string => reference.subject ?? key;

function isValidPattern(text: string): boolean {
  try {
    return Boolean(new RegExp(text));
  } catch {
    return false;
  }
}

export const patternOption = z.string().refine(isValidPattern, 'Not a regular expression');

/** Returns the first capture group of `pattern` in `name`, or the entire match if there is none. */
export function extractMatch(name: string, pattern: string): string | undefined {
  const match = new RegExp(pattern).exec(name);
  return match?.[1] ?? match?.[0];
}
