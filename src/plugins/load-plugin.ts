import { readFileSync } from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { computeDigest } from '../util/digest.ts';
import { getErrorMessage, UsageError } from '../util/errors.ts';
import type { Catalog, Stage } from '../graphs/stage.ts';
import { getInstalledPath } from '../util/installation.ts';
import type { Loss } from '../models/losses.ts';
import type { Architecture } from '../models/network.ts';
import { guardStage } from './guard.ts';

/** What a plugin's module may export. */
export interface PluginModule {
  stages?: Record<string, Stage>;
  networks?: Architecture[];
  losses?: Record<string, Loss>;
}

export interface Plugin {
  catalog: Catalog;
  /** The digest of the plugin's file. */
  fileDigest: string;
}

const createDefinitionSchema = (factoryName: string, requiredMethod: string) =>
  z.custom(
    (value) => typeof Object(value)[requiredMethod] === 'function' && 'summary' in Object(value),
    `expected the result of ${factoryName}`,
  );

const moduleSchema = z
  .looseObject({
    stages: z
      .record(
        z.string(),
        createDefinitionSchema('defineMap or another stage definition function', 'run').refine(
          (stage) => 'kind' in Object(stage),
          'expected the result of defineMap or another stage definition function',
        ),
      )
      .optional(),
    networks: z.array(createDefinitionSchema('defineNetwork', 'build')).optional(),
    losses: z.record(z.string(), createDefinitionSchema('defineLoss', 'compute')).optional(),
  })
  .refine(
    ({ stages, networks, losses }) => stages ?? networks ?? losses,
    'expected an export named stages, networks or losses',
  );

/** Aliases this package to the running installation, so that a plugin outside any installation can import it. */
async function createLoader(directory: string) {
  const { createJiti } = await import('jiti');
  const alias = {
    'choroid-pipeline/networks': getInstalledPath('dist', 'networks.js'),
    'choroid-pipeline': getInstalledPath('dist', 'index.js'),
  };
  return createJiti(path.join(directory, 'graph.json'), { alias });
}

/** Resolves `specifier` as a path relative to `directory`, or as a package installed in it or an ancestor. */
export async function locatePlugin(specifier: string, directory: string): Promise<string> {
  const isLocal = /\.[cm]?[jt]s$/.test(specifier) && !specifier.startsWith('file:');
  const loader = await createLoader(directory);
  const url = [...(isLocal ? [path.resolve(directory, specifier)] : []), specifier]
    .map((candidate) => loader.esmResolve(candidate, { try: true }))
    .find(Boolean);
  if (!url) throw new UsageError(`The plugin ${specifier} was not found, as a file or a package, from ${directory}.`);
  return fileURLToPath(url);
}

async function importPlugin(file: string): Promise<Plugin> {
  const createLoadError = (cause: string) => new UsageError(`The plugin ${file} cannot be loaded: ${cause}`);
  const loader = await createLoader(path.dirname(file));
  const pluginModule = await loader
    .import<PluginModule>(file)
    .catch((error) => Promise.reject(createLoadError(getErrorMessage(error))));
  const { stages = {}, networks, losses } = pluginModule;
  const issue = moduleSchema.safeParse({ stages: pluginModule.stages, networks, losses }).error?.issues[0];
  if (issue) throw createLoadError([issue.path.join('.'), issue.message].filter(Boolean).join(': '));
  try {
    if (networks) (await import('../models/architectures/index.ts')).addArchitectures(networks);
    if (losses) (await import('../models/losses.ts')).addLosses(losses);
  } catch (error) {
    throw createLoadError(getErrorMessage(error));
  }
  const entries = Object.entries(stages).map(([type, stage]) => {
    const module = { default: guardStage(stage, type, file) };
    return [type, async () => module];
  });
  return { catalog: Object.fromEntries(entries), fileDigest: computeDigest(readFileSync(file)) };
}

const pluginCache = new Map<string, Promise<Plugin>>();

/** Loads a plugin once per thread, and registers its networks and losses under their names. */
export function loadPlugin(file: string): Promise<Plugin> {
  return pluginCache.getOrInsertComputed(file, importPlugin);
}
