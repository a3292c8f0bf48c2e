import { existsSync, realpathSync } from 'node:fs';
import path from 'node:path';
import { getErrorMessage } from '../util/errors.ts';
import { readJson } from '../formats/json.ts';
import { getShippedGraphPath } from './graph-file.ts';
import {
  formatPath,
  isObject,
  createProblem,
  convertZodIssue,
  suggestName,
  type JsonPath,
  type Problem,
} from './problems.ts';
import { documentSchema, includeSchema } from './schema.ts';

type Json = Record<string, unknown>;

/** A graph document in which each include is replaced by the stages of the included file. */
export interface ExpandedGraph {
  document: unknown;
  /** For each stage, the JSON path and the file that declare it. */
  stageLocations: string[];
  /** `directory` is the base from which `specifier` is resolved. */
  plugins: { specifier: string; directory: string }[];
  problems: Problem[];
}

/** Throws if access to `file` is not permitted. */
export type FileAccessCheck = (file: string) => void;

/** Replaces each `$name` that has a value. The value may itself name a parameter of the outer graph. */
function substituteValues(value: unknown, values: Json): unknown {
  if (Array.isArray(value)) return value.map((part) => substituteValues(part, values));
  if (isObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, substituteValues(part, values)]));
  const hasValue = typeof value === 'string' && value.startsWith('$') && Object.hasOwn(values, value.slice(1));
  return hasValue ? values[value.slice(1)] : value;
}

function mapStageIds(from: unknown, mapId: (id: string) => string | string[]): unknown {
  if (typeof from === 'string') return mapId(from);
  if (Array.isArray(from)) return from.flatMap((id) => mapStageIds(id, mapId));
  return isObject(from)
    ? Object.fromEntries(Object.entries(from).map(([key, ids]) => [key, mapStageIds(ids, mapId)]))
    : from;
}

/** Merges `declarations` into `parameters`. For a repeated name, each later field overrides the earlier one. */
function mergeParameters(parameters: Json, declarations: unknown): void {
  for (const [name, declared] of Object.entries(isObject(declarations) ? declarations : {})) {
    const earlier = parameters[name];
    parameters[name] = isObject(earlier) && isObject(declared) ? { ...earlier, ...declared } : declared;
  }
}

async function readIncludedGraph(
  entry: Json,
  jsonPath: JsonPath,
  directory: string,
  includeStack: string[],
  checkAccess: FileAccessCheck,
) {
  const { data, error } = includeSchema.safeParse(entry);
  if (error) return error.issues.flatMap((issue) => convertZodIssue(issue, includeSchema, entry, jsonPath));
  const createIncludeProblems = (message: string, suggestion: string) => [
    createProblem([...jsonPath, 'include'], message, suggestion),
  ];
  const foundPath = [path.resolve(directory, data.include), getShippedGraphPath(data.include)].find((candidate) =>
    existsSync(candidate),
  );
  if (!foundPath)
    return createIncludeProblems(
      `There is no file ${data.include}.`,
      'Give a path relative to this file, or to the directory of shipped graphs.',
    );
  const file = realpathSync(foundPath);
  if (includeStack.includes(file)) return createIncludeProblems(`${data.include} includes itself.`, 'Remove it.');
  checkAccess(file);
  try {
    const document = await readJson(file);
    const { error: schemaError } = documentSchema.safeParse(document);
    if (schemaError)
      return createIncludeProblems(
        `${data.include} is not a graph: ${schemaError.issues[0]!.message}.`,
        'Run pipeline check on it.',
      );
    return { ...data, part: await expandIncludes(document, path.dirname(file), checkAccess, [...includeStack, file]) };
  } catch (failure) {
    if (failure instanceof SyntaxError || 'syscall' in Object(failure))
      return createIncludeProblems(`Cannot read ${data.include}: ${getErrorMessage(failure)}`, '');
    throw failure;
  }
}

/** Reports problems with includes only; `checkGraph` finds the rest. `includeStack` lists the files being expanded. */
export async function expandIncludes(
  document: unknown,
  directory: string,
  checkAccess: FileAccessCheck,
  includeStack: string[] = [],
): Promise<ExpandedGraph> {
  const expanded: ExpandedGraph = { document, stageLocations: [], plugins: [], problems: [] };
  if (!isObject(document) || !Array.isArray(document.stages)) return expanded;
  const [parameters, stages]: [Json, unknown[]] = [{}, []];

  for (const [index, entry] of document.stages.entries()) {
    const jsonPath = ['stages', index];
    if (!isObject(entry) || !('include' in entry)) {
      stages.push(entry);
      expanded.stageLocations.push(formatPath(jsonPath));
      continue;
    }
    const included = await readIncludedGraph(entry, jsonPath, directory, includeStack, checkAccess);
    if (Array.isArray(included)) {
      expanded.problems.push(...included);
      continue;
    }
    const { include, set, from, prefix = '', part } = included;
    const inner = part.document as { parameters: Json; stages: unknown[] };
    const qualifyLocation = (location: string) => `${formatPath(jsonPath)}, in ${include}: ${location}`;
    const names = Object.keys(inner.parameters);
    for (const name of Object.keys(set).filter((key) => !names.includes(key)))
      expanded.problems.push(
        createProblem([...jsonPath, 'set', name], `${include} has no parameter "${name}".`, suggestName(name, names)),
      );
    mergeParameters(
      parameters,
      Object.fromEntries(Object.entries(inner.parameters).filter(([name]) => !Object.hasOwn(set, name))),
    );

    const ids = inner.stages.map((stage) => (isObject(stage) ? stage.id : undefined));
    const mapId = (id: string) => (ids.includes(id) ? prefix + id : Object.hasOwn(from, id) ? from[id]! : id);
    for (const stage of inner.stages.map((candidate) => substituteValues(candidate, set))) {
      const mappedIds = isObject(stage) && {
        id: mapStageIds(stage.id, mapId),
        ...('from' in stage && { from: mapStageIds(stage.from, mapId) }),
      };
      stages.push(mappedIds ? { ...stage, ...mappedIds } : stage);
    }
    expanded.stageLocations.push(...part.stageLocations.map(qualifyLocation));
    expanded.plugins.push(...part.plugins);
    expanded.problems.push(...part.problems.map((problem) => ({ ...problem, path: qualifyLocation(problem.path) })));
  }

  mergeParameters(parameters, document.parameters);
  for (const specifier of Array.isArray(document.plugins) ? document.plugins : [])
    if (typeof specifier === 'string') expanded.plugins.push({ specifier, directory });
  const hasValidParameters = document.parameters === undefined || isObject(document.parameters);
  return { ...expanded, document: { ...document, ...(hasValidParameters && { parameters }), stages } };
}

/** Rewrites a problem's path in the expanded graph to the file and the path that declare its stage. */
export const mapProblemToSource = (problem: Problem, { stageLocations }: ExpandedGraph): Problem => ({
  ...problem,
  path: problem.path.replace(/^\$\.stages\[(\d+)\]/, (match, index) => stageLocations[Number(index)] ?? match),
});
