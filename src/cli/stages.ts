import { UsageError } from '../util/errors.ts';
import { suggestName } from '../graphs/problems.ts';
import { describeStages, formatSignature, type StageDescription } from '../graphs/reference.ts';
import { toPluginReferences, loadCatalog } from '../plugins/open-graph.ts';
import { formatColumns, printJson, printLines, type ListingFlags } from './print.ts';

function formatStageHelp(stage: StageDescription): string[] {
  const rows = stage.optionRows.map(({ name, type, fallback, meaning }) => [name, fallback, `${meaning} (${type})`]);
  return [
    `${stage.name}: ${formatSignature(stage)}`,
    `  ${stage.summary}`,
    ...(rows.length > 0 ? ['', 'Options', ...formatColumns(rows, '  ')] : []),
    '',
    'Example',
    `  ${JSON.stringify(stage.example)}`,
  ];
}

export async function runStagesCommand(
  name: string | undefined,
  { json, plugin }: ListingFlags & { plugin?: string[] },
): Promise<void> {
  const { catalog } = await loadCatalog(toPluginReferences(plugin));
  if (name !== undefined && !Object.hasOwn(catalog, name))
    throw new UsageError(`There is no stage "${name}". ${suggestName(name, Object.keys(catalog))}`);
  const stages = await describeStages(catalog);
  const selectedStage = stages.find((stage) => stage.name === name);
  const omitOptionRows = (stage: StageDescription) => ({ ...stage, optionRows: undefined });
  if (json) return printJson(selectedStage ? omitOptionRows(selectedStage) : stages.map(omitOptionRows));
  if (selectedStage) return printLines(formatStageHelp(selectedStage));
  printLines([
    ...formatColumns(stages.map((stage) => [stage.name, stage.summary])),
    '',
    "For a stage's options and an example: pipeline stages <name>",
  ]);
}
