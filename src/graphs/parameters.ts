import { z } from 'zod';
import { formatPath, createProblem, convertZodIssue, suggestName, type JsonPath, type Problem } from './problems.ts';
import { parameterSchema, type Parameter } from './schema.ts';

const VALUE_SCHEMAS = {
  text: z.string(),
  number: z.number(),
  boolean: z.boolean(),
  list: z.array(z.string()),
  json: z.json(),
} as const;

/** Parses a command-line string as a value of the parameter's type. Other values are returned unchanged. */
function parseValue(type: Parameter['type'], rawValue: unknown): unknown {
  if (typeof rawValue !== 'string' || type === 'text') return rawValue;
  if (type === 'list') return [rawValue];
  try {
    return JSON.parse(rawValue);
  } catch {
    return type === 'number' && rawValue.trim() !== '' && Number.isFinite(Number(rawValue))
      ? Number(rawValue)
      : rawValue;
  }
}

/** A graph's parameters with their values for one run. Validation errors are appended to `problems`. */
export class Parameters {
  readonly values = new Map<string, unknown>();
  readonly incidental: string[] = [];
  /** Parameters that are invalid, or required and missing. Options that depend on them cannot be checked. */
  readonly #unresolved = new Set<string>();
  /** Maps the JSON path of each substituted reference to the parameter's name. */
  readonly #references = new Map<string, string>();
  readonly #names: string[];
  readonly #problems: Problem[];

  constructor(
    declared: Record<string, unknown>,
    rawValues: Record<string, unknown>,
    requireValues: boolean,
    problems: Problem[],
  ) {
    this.#names = Object.keys(declared);
    this.#problems = problems;
    for (const name of Object.keys(rawValues).filter((key) => !this.#names.includes(key))) {
      problems.push(
        createProblem(['parameters'], `The graph has no parameter "${name}".`, suggestName(name, this.#names)),
      );
    }
    for (const [name, declaration] of Object.entries(declared)) {
      if (
        !this.#resolveParameter(
          name,
          declaration,
          Object.hasOwn(rawValues, name) ? rawValues[name] : undefined,
          requireValues,
        )
      ) {
        this.#unresolved.add(name);
      }
    }
  }

  /** Replaces each string of the form `$name`. A parameter with no value leaves its key out. */
  substitute(value: unknown, path: JsonPath): unknown {
    if (Array.isArray(value)) return value.map((part, index) => this.substitute(part, [...path, index]));
    if (typeof value === 'object' && value !== null) {
      const entries = Object.entries(value).map(([key, part]) => [key, this.substitute(part, [...path, key])]);
      return Object.fromEntries(entries);
    }
    if (typeof value !== 'string' || !value.startsWith('$')) return value;
    const name = value.slice(1);
    if (name.startsWith('$')) return name;
    this.#references.set(formatPath(path), name);
    return this.#getValue(name, path);
  }

  /** True if the `if` parameter is set and not false, and the `unless` parameter is unset or false. */
  evaluateConditions(conditions: { if?: string; unless?: string }, path: JsonPath): boolean {
    const results = (['if', 'unless'] as const).map((key) => {
      if (conditions[key] === undefined) return true;
      const value = this.#getValue(conditions[key], [...path, key]);
      return (value !== undefined && value !== false) === (key === 'if');
    });
    return results.every(Boolean);
  }

  #getValue(name: string, path: JsonPath): unknown {
    if (!this.#names.includes(name)) {
      this.#unresolved.add(name);
      this.#problems.push(createProblem(path, `The graph has no parameter "${name}".`, suggestName(name, this.#names)));
    }
    return this.values.get(name);
  }

  /** Names the parameter that caused a problem, or drops the problem if that parameter has already been reported. */
  attributeProblem(problem: Problem): Problem[] {
    const isWithin = (path: string) => problem.path === path || /^[.[]/.test(problem.path.replace(path, ''));
    const name = [...this.#references].find(([path]) => isWithin(path))?.[1];
    if (name === undefined) return [problem];
    if (this.#unresolved.has(name)) return [];
    const hint = problem.suggestion.replace(/^(Change the value|Add it)\.$/, '');
    return [{ ...problem, suggestion: `${hint} It comes from the parameter "${name}" (--set ${name}=...).`.trim() }];
  }

  #resolveParameter(name: string, declaration: unknown, rawValue: unknown, requireValues: boolean): boolean {
    const path = ['parameters', name];
    const parsed = parameterSchema.safeParse(declaration);
    if (!parsed.success) {
      this.#problems.push(
        ...parsed.error.issues.flatMap((issue) => convertZodIssue(issue, parameterSchema, declaration, path)),
      );
      return false;
    }
    const { type, required, incidental, description = '' } = parsed.data;
    if (incidental) this.incidental.push(name);
    const value =
      rawValue === undefined
        ? this.evaluateConditions(parsed.data, path)
          ? parsed.data.default
          : undefined
        : parseValue(type, rawValue);
    if (value === undefined) {
      const flag = ['input', 'model'].includes(name) ? `--${name}` : `--set ${name}=...`;
      if (required && requireValues)
        this.#problems.push(createProblem(path, `No value for "${name}". ${description}`.trim(), `Give ${flag}.`));
      return !required;
    }
    if (!VALUE_SCHEMAS[type].safeParse(value).success) {
      this.#problems.push(
        createProblem(path, `Found ${JSON.stringify(value)}: expected ${type}.`, 'Change the value.'),
      );
      return false;
    }
    this.values.set(name, value);
    return true;
  }
}
