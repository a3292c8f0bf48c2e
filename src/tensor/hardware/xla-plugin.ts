import { globSync } from 'node:fs';
import { homedir } from 'node:os';
import path from 'node:path';

export const XLA_INSTALL_COMMAND = 'pip install "jax[cuda13]"';

const PLUGIN_GLOB = 'lib{,64}/python3*/{site,dist}-packages/jax_plugins/xla_cuda*/xla_cuda_plugin.so';

/** The PJRT plugin: the file that PIPELINE_XLA_PLUGIN names, or else the one in the nearest Python environment. */
export function findXlaPlugin(environment: NodeJS.ProcessEnv = process.env): string | undefined {
  if (environment.PIPELINE_XLA_PLUGIN) return path.resolve(environment.PIPELINE_XLA_PLUGIN);
  const pathDirectories = (environment.PATH ?? '')
    .split(path.delimiter)
    .filter((directory) => path.isAbsolute(directory));
  const prefixes = [
    environment.VIRTUAL_ENV,
    environment.CONDA_PREFIX,
    path.join(homedir(), '.local'),
    ...pathDirectories.map((directory) => path.dirname(directory)),
  ];
  for (const cwd of new Set(prefixes)) {
    if (!cwd) continue;
    const newest = globSync(PLUGIN_GLOB, { cwd, followSymlinks: true }).toSorted().at(-1);
    if (newest) return path.resolve(cwd, newest);
  }
  return undefined;
}
