import { closest, distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { UsageError } from '../util/errors.ts';

export type JsonPath = readonly PropertyKey[];

export interface Problem {
  /** Such as `$.stages[2].options.size`. */
  path: string;
  message: string;
  suggestion: string;
}

export const formatPath = (path: JsonPath): string =>
  `$${path.map((part) => (typeof part === 'number' ? `[${part}]` : `.${String(part)}`)).join('')}`;

export const createProblem = (path: JsonPath, message: string, suggestion: string): Problem => ({
  path: formatPath(path),
  message,
  suggestion,
});

export function suggestName(name: string, knownNames: readonly string[]): string {
  if (knownNames.length === 0) return 'Remove it.';
  const nearest = closest(name, knownNames);
  const isSimilar = distance(name.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, name.length / 3);
  return isSimilar ? `Did you mean "${nearest}"?` : `Choose from: ${knownNames.join(', ')}.`;
}

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const getValueAtPath = (root: unknown, path: JsonPath): unknown =>
  path.reduce<unknown>((value, part) => (value as Record<PropertyKey, unknown> | undefined)?.[part], root);

/** The keys of the object that `schema` expects at `path` within `value`. */
function getExpectedKeys(schema: z.core.$ZodType, value: unknown, path: JsonPath): string[] {
  if (schema instanceof z.ZodUnion) {
    const name = schema instanceof z.ZodDiscriminatedUnion ? schema.def.discriminator : undefined;
    const matchesDiscriminator = (option: z.core.$ZodType) =>
      !name || !(option instanceof z.ZodObject) || option.shape[name].safeParse(getValueAtPath(value, [name])).success;
    return schema.options.filter(matchesDiscriminator).flatMap((option) => getExpectedKeys(option, value, path));
  }
  if (schema instanceof z.ZodPipe) return [schema.in, schema.out].flatMap((side) => getExpectedKeys(side, value, path));
  const [first, ...rest] = path;
  if (schema instanceof z.ZodArray) return getExpectedKeys(schema.element, getValueAtPath(value, [first!]), rest);
  if (schema instanceof z.ZodRecord) return getExpectedKeys(schema.valueType, getValueAtPath(value, [first!]), rest);
  if (schema instanceof z.ZodObject) {
    return first === undefined
      ? Object.keys(schema.shape)
      : getExpectedKeys(schema.shape[String(first)], getValueAtPath(value, [first]), rest);
  }
  return schema && 'unwrap' in schema ? getExpectedKeys((schema as z.ZodOptional).unwrap(), value, path) : [];
}

/** Converts a zod issue about `value` into problems. `basePath` is the path of `value` in the document. */
export function convertZodIssue(
  issue: z.core.$ZodIssue,
  schema: z.ZodType,
  value: unknown,
  basePath: JsonPath,
): Problem[] {
  const path = [...basePath, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    const knownNames = getExpectedKeys(schema, value, issue.path);
    return issue.keys.map((key) =>
      createProblem([...path, key], `Unknown key "${key}".`, suggestName(key, knownNames)),
    );
  }
  // A string may be shorthand for an object with that `name`.
  const parent = getValueAtPath(value, issue.path.slice(0, -1));
  const actual = typeof parent === 'string' ? parent : getValueAtPath(value, issue.path);
  const expected = issue.message
    .replace(/^Invalid (input: |option: |discriminator value. )E?e?(?=xpected)/, 'e')
    .replace(/^Invalid input: /, '')
    .replace(/, received \w+$/, '');
  if (issue.code === 'custom') return [createProblem(path, `${expected}.`, 'Change the value.')];
  if (actual === undefined) return [createProblem(path, `Missing: ${expected}.`, 'Add it.')];
  const choices =
    issue.code === 'invalid_value' ? issue.values : 'options' in issue ? (issue.options as unknown[]) : undefined;
  const suggestion = choices ? suggestName(String(actual), choices.map(String)) : 'Change the value.';
  return [createProblem(path, `Found ${JSON.stringify(actual)}: ${expected}.`, suggestion)];
}

export class InvalidGraphError extends UsageError {
  readonly problems: Problem[];

  constructor(graphName: string, problems: Problem[]) {
    const lines = problems.map(({ path, message, suggestion }) => `  ${path}: ${message} ${suggestion}`);
    super([`${graphName} has ${problems.length} problem${problems.length === 1 ? '' : 's'}:`, ...lines].join('\n'));
    this.problems = problems;
  }
}
