// Where the pool's threads find their stages.
import type { Catalog } from '../graphs/stage.ts';

export { catalog } from '../stages/catalog.ts';

export const loadPluginCatalog = async (plugin: string): Promise<Catalog> =>
  (await (await import('./load-plugin.ts')).loadPlugin(plugin)).catalog;
