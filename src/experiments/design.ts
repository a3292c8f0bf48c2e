import path from 'node:path';
import { z } from 'zod';
import { UsageError } from '../util/errors.ts';
import { containsPath } from '../formats/find-files.ts';

const DEFAULT_FOLD_COUNT = 5;

const pathListSchema = z.preprocess(
  (value) => (value === undefined ? [] : [value].flat()),
  z.array(z.string().transform((inputPath) => path.resolve(inputPath))),
);

const designSchema = z.looseObject({
  input: pathListSchema,
  test: pathListSchema,
  folds: z.coerce.number().int().min(2).optional(),
  separate: z.union([z.boolean(), z.stringbool()]).default(false),
});

export interface DataSet {
  paths: string[];
  /** Distinguishes it from the other training or test sets. Undefined if it is the only one. */
  label?: string;
}

const createDataSets = (paths: string[]): DataSet[] =>
  paths.map((inputPath, index) => ({
    paths: [inputPath],
    label: paths.length > 1 ? `${index + 1}-${path.basename(inputPath)}` : undefined,
  }));

/** Parses a JSON object, so that it can be merged with the experiment's settings. Other values pass through. */
function parseObject(key: string, text: unknown): unknown {
  if (typeof text !== 'string' || !text.startsWith('{')) return text;
  try {
    return JSON.parse(text);
  } catch {
    throw new UsageError(`The value of ${key} is not valid JSON: ${text}`);
  }
}

/** Extracts the training sets, test sets and fold count from command-line values. `otherValues` holds the remainder. */
export function parseDesign(values: Record<string, unknown>, partial?: boolean) {
  const parsed = designSchema.safeParse(values);
  if (!parsed.success) throw new UsageError(z.prettifyError(parsed.error));
  const { input, test, folds, separate, ...rawValues } = parsed.data;
  const otherValues = Object.fromEntries(
    Object.entries(rawValues).map(([key, value]) => [key, parseObject(key, value)]),
  );
  if (input.length === 0 && !partial) throw new UsageError('An experiment needs labelled scans. Give --input.');
  if (test.length > 0 && folds) throw new UsageError('Give --test or --set folds=..., not both.');
  const overlappingPath = test.find((testPath) =>
    input.some((trainingPath) => containsPath(trainingPath, testPath) || containsPath(testPath, trainingPath)),
  );
  if (overlappingPath)
    throw new UsageError(
      `${overlappingPath} would be both trained and tested on. Omit --test to cross-validate by subject.`,
    );
  const trainingSets: DataSet[] = separate ? createDataSets(input) : [{ paths: input }];
  return {
    trainingSets,
    testSets: createDataSets(test),
    folds: test.length > 0 ? undefined : (folds ?? DEFAULT_FOLD_COUNT),
    otherValues,
  };
}
