import { existsSync } from 'node:fs';
import path from 'node:path';
import { getInstalledPath } from '../../src/util/installation.ts';

/** The path of a file that .ci/install-engines installs. */
export const getToolPath = (...parts: string[]): string => getInstalledPath('.ci', 'tools', ...parts);

/** With REQUIRE_ALL_ENGINES set, a missing tool fails its tests instead of skipping them. */
export const hasEngineTools = Boolean(process.env.REQUIRE_ALL_ENGINES) || existsSync(getToolPath('stand-in-plugin.so'));

/** The dynamic loader reads LD_LIBRARY_PATH at process start, so call this before the test processes are spawned. */
export function exposeEngineTools(): void {
  if (!hasEngineTools) return;
  const driver = getToolPath('python', 'share', 'vulkan', 'icd.d', 'lvp_icd.x86_64.json');
  process.env.LD_LIBRARY_PATH = [getToolPath('lib'), process.env.LD_LIBRARY_PATH].filter(Boolean).join(path.delimiter);
  process.env.VK_DRIVER_FILES ??= driver;
}
