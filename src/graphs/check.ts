import type { z } from 'zod';
import { checkWiring, sortTopologically } from './check-wiring.ts';
import type { Graph, GraphNode } from './graph.ts';
import { inferPortTypes } from './infer-port-types.ts';
import { Parameters } from './parameters.ts';
import {
  InvalidGraphError,
  isObject,
  createProblem,
  convertZodIssue,
  suggestName,
  getValueAtPath,
  type JsonPath,
  type Problem,
} from './problems.ts';
import { documentSchema, nodeSchema, type NodeDocument } from './schema.ts';
import type { Catalog, Stage } from './stage.ts';

export interface CheckOptions {
  /** The graph's name in messages. */
  name: string;
  catalog: Catalog;
  values?: Record<string, unknown>;
  /** Accept required parameters that have no value. The resulting graph cannot be run. */
  partial?: boolean;
}

const collectStrings = (value: unknown): string[] =>
  typeof value === 'string'
    ? [value]
    : typeof value === 'object' && value
      ? Object.values(value).flatMap(collectStrings)
      : [];

function validateValue<Schema extends z.ZodType>(schema: Schema, value: unknown, path: JsonPath) {
  const { data, error } = schema.safeParse(value);
  return { data, problems: error?.issues.flatMap((issue) => convertZodIssue(issue, schema, value, path)) ?? [] };
}

function normalizeConnections(from: NodeDocument['from'], stage: Stage): GraphNode['from'] {
  if (from === undefined) return {};
  if (!isObject(from)) return { [Object.keys(stage.inputs)[0] ?? 'input']: [from].flat() };
  return Object.fromEntries(Object.entries(from).map(([input, ids]) => [input, [ids].flat()]));
}

/** Returns the valid fields of a stage entry, so that checking continues despite the invalid ones. */
function pickValidFields(entry: unknown): Partial<NodeDocument> {
  const fields = Object.entries(nodeSchema.shape).map(([key, schema]) => [
    key,
    schema.safeParse(getValueAtPath(entry, [key])).data,
  ]);
  return Object.fromEntries(fields);
}

async function checkNode(
  rawEntry: unknown,
  index: number,
  catalog: Catalog,
  parameters: Parameters,
  problems: Problem[],
) {
  const path = ['stages', index];
  const addProblems = (newProblems: Problem[]) =>
    problems.push(...newProblems.flatMap((problem) => parameters.attributeProblem(problem)));
  const entry = parameters.substitute(rawEntry, path);
  addProblems(validateValue(nodeSchema, entry, path).problems);
  const { id, type, from, options = {}, buffer, ...conditions } = pickValidFields(entry);
  if (type === undefined) return undefined;
  if (!Object.hasOwn(catalog, type)) {
    addProblems([
      createProblem([...path, 'type'], `Unknown stage type "${type}".`, suggestName(type, Object.keys(catalog))),
    ]);
    return undefined;
  }
  const { default: stage } = await catalog[type]!();
  for (const key of ['if', 'unless'] as const) {
    if (conditions[key] !== undefined && stage.kind !== 'source')
      addProblems([createProblem([...path, key], 'Only a source can have a condition.', 'Remove it.')]);
  }
  const enabled = parameters.evaluateConditions(conditions, path);
  const parsedOptions = validateValue(stage.options, options, [...path, 'options']);
  // A disabled source may lack the parameter value that would have enabled it.
  addProblems(parsedOptions.problems.filter(({ message }) => enabled || !message.startsWith('Missing')));
  if (id === undefined) return undefined;
  const rawOptions = getValueAtPath(rawEntry, ['options']);
  return {
    id,
    index,
    type,
    stage,
    options: parsedOptions.data,
    rawOptions,
    from: normalizeConnections(from, stage),
    enabled,
    buffer,
    cache: stage.caches ? ((parsedOptions.data ?? { megabytes: 1 }) as GraphNode['cache']) : undefined,
  };
}

/** Converts a parsed graph file into a runnable graph, or throws an InvalidGraphError that lists all its problems. */
export async function checkGraph(
  document: unknown,
  { name, catalog, values = {}, partial }: CheckOptions,
): Promise<Graph> {
  const problems = validateValue(documentSchema, document, []).problems;
  const [declared, stages] = [getValueAtPath(document, ['parameters']), getValueAtPath(document, ['stages'])];
  const entries: unknown[] = Array.isArray(stages) ? stages : [];
  const parameters = new Parameters(isObject(declared) ? declared : {}, values, !partial, problems);

  const nodes: GraphNode[] = [];
  const ids: string[] = [];
  for (const [index, entry] of entries.entries()) {
    const node = await checkNode(entry, index, catalog, parameters, problems);
    const id = getValueAtPath(entry, ['id']);
    if (typeof id !== 'string') continue;
    if (ids.includes(id)) {
      problems.push(
        createProblem(['stages', index, 'id'], `The id "${id}" is already in use.`, 'Give each stage its own id.'),
      );
      continue;
    }
    ids.push(id);
    if (node) nodes.push(node);
  }
  inferPortTypes(nodes);
  problems.push(
    ...checkWiring(nodes, ids, new Set(entries.flatMap((entry) => collectStrings(getValueAtPath(entry, ['from']))))),
  );
  if (problems.length > 0) throw new InvalidGraphError(name, problems);
  return {
    name,
    nodes: sortTopologically(nodes),
    parameters: Object.fromEntries(parameters.values),
    incidentalParameters: parameters.incidental,
    plugins: {},
  };
}
