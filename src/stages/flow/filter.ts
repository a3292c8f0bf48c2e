import { z } from 'zod';
import { isObject } from '../../graphs/problems.ts';
import { anything, defineMap } from '../../graphs/stage.ts';
import type { ItemHeader } from '../../workers/task.ts';
import { patternOption } from '../../datasets/subjects.ts';

/** Looks up a field in the key, the value, the file's metadata and the manifest row, in that order. */
function getField(name: string, value: unknown, { key, metadata }: ItemHeader): string {
  const manifest = metadata?.manifest;
  const records = [{ key }, value, metadata, manifest, manifest?.others].filter(isObject) as Record<string, unknown>[];
  return String(records.map((record) => record[name]).find((field) => field !== undefined) ?? '');
}

export default defineMap({
  summary:
    "Keeps the items whose metadata match: key, source, subject, group, eye, pattern, frame, or a manifest's column.",
  options: z.strictObject({
    where: z
      .record(z.string(), patternOption)
      .describe('A regular expression for each field, which must match its entire value. A missing field is empty.'),
    drop: z.boolean().default(false).describe('Drop the items that match, and keep the others.'),
  }),
  example: { where: { eye: 'OD', group: 'normal|myopia' } },
  input: anything,
  output: anything,
  thread: 'main',
  prepare: ({ where, drop }) => ({
    drop,
    patterns: Object.entries(where).map(([name, pattern]) => [name, new RegExp(`^(?:${pattern})$`)] as const),
  }),
  run(value, { patterns, drop }, header) {
    const matches = patterns.every(([name, pattern]) => pattern.test(getField(name, value, header)));
    return matches === drop ? undefined : value;
  },
});
