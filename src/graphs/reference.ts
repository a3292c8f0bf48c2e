// Generates the help text, the reference page and the JSON Schema from the stage declarations.
import { markdownTable } from 'markdown-table';
import { z } from 'zod';
import { documentSchema, includeSchema, nodeSchema, parameterSchema } from './schema.ts';
import { anything, type Catalog } from './stage.ts';

type JsonSchema = z.core.JSONSchema.JSONSchema;

export interface StageDescription {
  name: string;
  summary: string;
  kind: string;
  inputs: Record<string, string>;
  output?: string;
  options: JsonSchema;
  optionRows: { name: string; type: string; fallback: string; meaning: string }[];
  /** An entry for a graph's `stages`. */
  example: object;
}

function toJsonSchema(schema: z.ZodType): JsonSchema {
  // z.json() yields a recursive schema, whose `$ref` would be invalid inside another schema.
  const isReference = (value: unknown) => typeof value === 'object' && value !== null && '$ref' in value;
  const text = JSON.stringify(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }));
  return JSON.parse(text, (key, value) =>
    (key === '$schema' && typeof value === 'string') || key === '$defs' ? undefined : isReference(value) ? {} : value,
  );
}

function formatType(schema: JsonSchema): string {
  const choices = schema.anyOf ?? schema.oneOf;
  if (schema.enum) return schema.enum.join(', ');
  return choices
    ? [...new Set(choices.map(formatType))].join(' or ')
    : schema.type === 'array'
      ? 'list'
      : String(schema.type ?? 'any');
}

export async function describeStages(catalog: Catalog): Promise<StageDescription[]> {
  const stages = await Promise.all(
    Object.entries(catalog).map(async ([name, load]) => ({ name, ...(await load()).default })),
  );
  const findProducerType = (kind: string) =>
    kind === anything.name ? 'read' : (stages.find(({ output }) => output?.name === kind)?.name ?? 'earlier');
  return stages.map(({ name, summary, kind, inputs, output, options: schema, example, anyInputs }) => {
    const options = toJsonSchema(schema);
    const properties = Object.entries(options.properties ?? {}) as [string, JsonSchema][];
    const connections = Object.entries(inputs).map(([input, port]) => [input, findProducerType(port.name)]);
    const from = anyInputs
      ? { clinic: 'read', public: 'read-public' }
      : connections.length > 1
        ? Object.fromEntries(connections)
        : connections[0]?.[1];
    const defaults = properties.filter(([, property]) => property.default !== undefined).slice(0, 2);
    const exampleOptions =
      example ??
      (defaults.length > 0
        ? Object.fromEntries(defaults.map(([key, property]) => [key, property.default]))
        : undefined);
    return {
      name,
      summary,
      kind,
      inputs: Object.fromEntries(Object.entries(inputs).map(([input, port]) => [input, port.name])),
      output: output?.name,
      options,
      optionRows: properties.map(([option, property]) => ({
        name: option,
        type: formatType(property),
        fallback: JSON.stringify(property.default) ?? (options.required?.includes(option) ? 'required' : ''),
        meaning: property.description ?? '',
      })),
      example: { id: name, type: name, from, options: exampleOptions },
    };
  });
}

export function formatSignature({ inputs, output }: StageDescription): string {
  const inputTypes = Object.entries(inputs).map(([input, kind]) => (input === 'input' ? kind : `${input} (${kind})`));
  return `${inputTypes.join(', ') || 'nothing'} -> ${output === anything.name ? 'the same' : (output ?? 'files')}`;
}

export function renderReferencePage(stages: StageDescription[]): string {
  const escapeCell = (text: string) => text.replaceAll('|', '\\|');
  const sections = stages.map((stage) => {
    const rows = stage.optionRows.map(({ name, type, fallback, meaning }) =>
      [`\`${name}\``, type, fallback && fallback !== 'required' ? `\`${fallback}\`` : fallback, meaning].map(
        escapeCell,
      ),
    );
    const table =
      rows.length > 0 && markdownTable([['Option', 'Type', 'Default', 'Meaning'], ...rows], { alignDelimiters: false });
    const example = `\`\`\`json\n${JSON.stringify(stage.example)}\n\`\`\``;
    return [`## ${stage.name}`, `${stage.summary} \`${formatSignature(stage)}\``, table, example]
      .filter(Boolean)
      .join('\n\n');
  });
  const note =
    '`npm run reference` writes this page from the stages themselves. `pipeline stages <name>` prints the same.';
  return `${['# Stages', note, ...sections].join('\n\n')}\n`;
}

/** Extends a schema to accept a `$name` parameter reference in place of any nested value. */
function allowParameterReferences(schema: JsonSchema): JsonSchema {
  const allowReference = (inner: unknown): JsonSchema => {
    const { description, default: fallback, ...rest } = inner as JsonSchema;
    return {
      description,
      default: fallback,
      anyOf: [allowParameterReferences(rest), { $ref: '#/$defs/parameterName' }],
    };
  };
  const { properties, items, anyOf, oneOf, ...rest } = schema;
  // A string may be shorthand for an object with that `name`.
  const names = oneOf?.flatMap((choice) => (choice.properties?.name as JsonSchema | undefined)?.const ?? []) ?? [];
  return {
    ...rest,
    properties:
      properties && Object.fromEntries(Object.entries(properties).map(([key, inner]) => [key, allowReference(inner)])),
    items: items && allowReference(items),
    anyOf: (anyOf ?? oneOf)?.map(allowParameterReferences).concat(names.length > 0 ? { enum: names } : []),
  };
}

/** The schema for completion in editors. It accepts unknown stage types, which plugins may provide. */
export function buildGraphSchema(stages: StageDescription[]): object {
  const [document, node] = [toJsonSchema(documentSchema), toJsonSchema(nodeSchema)];
  const types = stages.map(({ name, summary }) => ({ const: name, description: summary }));
  const stage = {
    ...node,
    properties: {
      ...node.properties,
      buffer: allowParameterReferences(node.properties!.buffer as JsonSchema),
      type: { anyOf: [...types, { type: 'string' }] },
    },
    allOf: stages.map(({ name, options }) => ({
      if: { properties: { type: { const: name } } },
      // oxlint-disable-next-line unicorn/no-thenable
      then: { properties: { options: allowParameterReferences(options) } },
    })),
  };
  return {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    ...document,
    properties: {
      ...document.properties,
      parameters: { type: 'object', additionalProperties: toJsonSchema(parameterSchema.partial()) },
      stages: { type: 'array', items: { anyOf: [stage, toJsonSchema(includeSchema)] } },
    },
    $defs: { parameterName: { type: 'string', pattern: '^\\$' } },
  };
}
