import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { UsageError } from '../util/errors.ts';
import { checkGraph } from '../graphs/check.ts';
import type { Graph } from '../graphs/graph.ts';
import { mapProblemToSource, expandIncludes, type ExpandedGraph, type FileAccessCheck } from '../graphs/include.ts';
import { InvalidGraphError } from '../graphs/problems.ts';
import type { Catalog } from '../graphs/stage.ts';
import { getInstalledPath } from '../util/installation.ts';
import { catalog as builtInCatalog } from '../stages/catalog.ts';

/** The module from which the pool loads stages. */
export const CATALOG_URL = pathToFileURL(getInstalledPath('dist', 'catalog.js')).href;

export interface GraphSource {
  document: unknown;
  /** Includes and plugins resolve against this file's directory. */
  file: string;
  /** Plugins in addition to those that the graph lists. They resolve against the working directory. */
  plugins?: string[];
  permit?: FileAccessCheck;
}

export interface OpenSettings {
  values?: Record<string, unknown>;
  partial?: boolean;
  /** The graph's name in error messages. Defaults to the base name of its file. */
  name?: string;
  /** Stages that exist only on this thread. */
  inline?: Catalog;
}

export function expandGraph({ document, file, permit = () => {} }: GraphSource): Promise<ExpandedGraph> {
  return expandIncludes(document, path.dirname(path.resolve(file)), permit);
}

/** Returns a catalog of the built-in and plugin stages, and the digest of each plugin keyed by its file. */
export async function loadCatalog(pluginReferences: ExpandedGraph['plugins'], checkAccess: FileAccessCheck = () => {}) {
  const catalog: Catalog = { ...builtInCatalog };
  const plugins: Graph['plugins'] = {};
  for (const { specifier, directory } of pluginReferences) {
    const { loadPlugin, locatePlugin } = await import('./load-plugin.ts');
    const file = await locatePlugin(specifier, directory);
    if (Object.hasOwn(plugins, file)) continue;
    checkAccess(file);
    const plugin = await loadPlugin(file);
    const duplicateType = Object.keys(plugin.catalog).find((type) => Object.hasOwn(catalog, type));
    if (duplicateType)
      throw new UsageError(
        `The plugin ${file} has a stage "${duplicateType}", but a stage of that name already exists. Rename it.`,
      );
    Object.assign(catalog, plugin.catalog);
    plugins[file] = plugin.fileDigest;
  }
  return { catalog, plugins };
}

export const toPluginReferences = (specifiers: string[] = []): ExpandedGraph['plugins'] =>
  specifiers.map((specifier) => ({ specifier, directory: process.cwd() }));

/** Expands a graph's includes, loads its plugins and validates it. */
export async function openGraph(source: GraphSource, settings: OpenSettings = {}): Promise<Graph> {
  const { name = path.basename(source.file), inline, ...checkSettings } = settings;
  const expanded = await expandGraph(source);
  // Stops at a failed include, since most further problems would be its consequences.
  if (expanded.problems.length > 0) throw new InvalidGraphError(name, expanded.problems);
  const { catalog, plugins } = await loadCatalog(
    [...expanded.plugins, ...toPluginReferences(source.plugins)],
    source.permit,
  );
  try {
    return {
      ...(await checkGraph(expanded.document, { ...checkSettings, name, catalog: { ...catalog, ...inline } })),
      plugins,
    };
  } catch (error) {
    if (!(error instanceof InvalidGraphError)) throw error;
    throw new InvalidGraphError(
      name,
      error.problems.map((problem) => mapProblemToSource(problem, expanded)),
    );
  }
}
