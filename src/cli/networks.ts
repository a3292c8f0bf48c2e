import { TARGETS } from '../choroid/labels.ts';
import { ARCHITECTURES, buildNetwork, getArchitectureName, networkSchema } from '../models/architectures/index.ts';
import { countParameters, collectWeightSpecs } from '../nn/weights.ts';
import { toPluginReferences, loadCatalog } from '../plugins/open-graph.ts';
import { formatColumns, printJson, printLines, type ListingFlags } from './print.ts';

export async function runNetworksCommand({ json, plugin }: ListingFlags & { plugin?: string[] }): Promise<void> {
  await loadCatalog(toPluginReferences(plugin));
  const networks = ARCHITECTURES.map((architecture) => {
    const networkOptions = networkSchema.parse(getArchitectureName(architecture));
    const { name, ...options } = networkOptions;
    return {
      name,
      parameters: countParameters(collectWeightSpecs(buildNetwork(networkOptions, TARGETS))),
      summary: architecture.summary,
      options,
    };
  });
  if (json) return printJson(networks);
  printLines(
    formatColumns(
      networks.map(({ name, parameters, summary }) => [name, `${parameters.toLocaleString('en')} parameters`, summary]),
    ),
  );
}
