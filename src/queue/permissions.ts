import { existsSync, realpathSync } from 'node:fs';
import path from 'node:path';
import { RunError, UsageError } from '../util/errors.ts';
import { containsPath } from '../formats/find-files.ts';

import { readGraphFile, getShippedGraphPath } from '../graphs/graph-file.ts';
import type { Graph } from '../graphs/graph.ts';
import { openGraph } from '../plugins/open-graph.ts';

/** Resolves symbolic links in `file`, whose trailing components need not exist. */
const resolveRealPath = (file: string): string =>
  existsSync(file) || file === path.dirname(file)
    ? realpathSync(file)
    : path.join(resolveRealPath(path.dirname(file)), path.basename(file));

/** The paths that a worker may write and run, fixed by its command line. No job can extend them. */
export class Permissions {
  readonly #outputRoot: string;
  readonly #graphDirectories: string[];

  constructor(outputRoot: string, graphDirectories: string[]) {
    const missing = [outputRoot, ...graphDirectories].filter((directory) => !existsSync(directory));
    if (missing.length > 0) throw new UsageError(`No such directory: ${missing.join(', ')}`);
    this.#outputRoot = realpathSync(outputRoot);
    this.#graphDirectories = [getShippedGraphPath(''), ...graphDirectories].map((directory) => realpathSync(directory));
  }

  assertWritable(directory: string): void {
    if (!containsPath(this.#outputRoot, resolveRealPath(path.resolve(directory))))
      throw new RunError(`It writes only below ${this.#outputRoot}, and not to ${directory}. See its --output.`);
  }

  async loadGraph(reference: string, values: Record<string, unknown>): Promise<Graph> {
    const file = resolveRealPath(path.resolve(getShippedGraphPath(''), reference));
    const checkAccess = (accessedFile: string, name = accessedFile) => {
      if (!this.#graphDirectories.some((directory) => containsPath(directory, resolveRealPath(accessedFile))))
        throw new RunError(`It does not run ${name}. Start it with --graphs and that file's directory.`);
    };
    checkAccess(file, reference);
    return openGraph({ document: await readGraphFile(file), file, permit: checkAccess }, { values });
  }
}
