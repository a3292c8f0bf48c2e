import type { RunSettings } from '../graphs/run.ts';
import { Permissions } from '../queue/permissions.ts';
import { serveJobs } from '../queue/serve.ts';
import { runInForeground } from './foreground.ts';

interface WorkerFlags extends Pick<RunSettings, 'engine' | 'workers'> {
  queue: string;
  output: string;
  graphs?: string[];
  json?: boolean;
}

export async function runWorkerCommand({
  queue,
  output,
  graphs = [],
  engine,
  workers,
  json,
}: WorkerFlags): Promise<void> {
  const permissions = new Permissions(output, graphs);
  await runInForeground({ json }, (settings) => serveJobs(queue, permissions, { engine, workers, ...settings }));
}
