import { mkdir, readFile } from 'node:fs/promises';
import path from 'node:path';
import envPaths from 'env-paths';
import { computeDigest } from '../../util/digest.ts';
import { hasErrorCode, getErrorMessage } from '../../util/errors.ts';
import { writeFileAtomic } from '../../util/atomic-write.ts';
import type { Handle } from './pjrt-api.ts';
import type { PjrtClient } from './pjrt-client.ts';

export const getCompileCacheDirectory = (): string =>
  path.join(process.env.PIPELINE_CACHE ?? envPaths('choroid-pipeline', { suffix: '' }).cache, 'xla');

/** Compiles each module once: executables are cached in memory for the client's lifetime, and on disk. */
export class CompileCache {
  readonly #client: PjrtClient;
  readonly #compiler: string;
  readonly #loaded = new Map<string, Promise<Handle>>();
  #hasWarned = false;

  /** `pluginIdentity` must change whenever the plugin does. */
  constructor(client: PjrtClient, pluginFingerprint: string) {
    this.#client = client;
    this.#compiler = JSON.stringify([
      pluginFingerprint,
      client.deviceKind,
      client.platformVersion,
      process.env.XLA_FLAGS,
    ]);
  }

  getExecutable(stableHlo: string): Promise<Handle> {
    const key = computeDigest(this.#compiler, stableHlo);
    const loaded = this.#loaded.get(key) ?? this.#loadOrCompile(path.join(getCompileCacheDirectory(), key), stableHlo);
    this.#loaded.set(key, loaded);
    return loaded;
  }

  async close(): Promise<void> {
    for (const loaded of await Promise.allSettled(this.#loaded.values())) {
      if (loaded.status === 'fulfilled') this.#client.unload(loaded.value);
    }
  }

  async #loadOrCompile(file: string, stableHlo: string): Promise<Handle> {
    try {
      return this.#client.deserialize(await readFile(file));
    } catch (error) {
      if (!hasErrorCode(error, 'ENOENT'))
        this.#warnOnce(`Cannot load ${file}, so its program is compiled again`, error);
    }
    const loaded = this.#client.compile(stableHlo);
    try {
      await mkdir(path.dirname(file), { recursive: true, mode: 0o700 });
      await writeFileAtomic(file, this.#client.serialize(loaded));
    } catch (error) {
      this.#warnOnce(`Cannot write ${file}, so the next run compiles its program again`, error);
    }
    return loaded;
  }

  /** A cache failure only adds compilation time, so it does not fail the run. */
  #warnOnce(summary: string, error: unknown): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    process.stderr.write(`XLA compile cache: ${summary}: ${getErrorMessage(error)}\n`);
  }
}
