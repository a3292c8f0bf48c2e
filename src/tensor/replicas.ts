import { availableParallelism } from 'node:os';
import type { LoadedProgram } from './engine.ts';
import type { HostArray } from './program.ts';

/** Each replica holds one run's activations, so more replicas cost much memory for little throughput. */
const MAX_REPLICAS = 4;
/** One run executes while the next is queued, so a replica never waits for the main thread. */
const RUNS_PER_REPLICA = 2;
/** Queue length per replica at which another is loaded. Loading costs about as much as this many small runs. */
const QUEUED_RUNS_PER_REPLICA = 4;

/**
 * Divides the cores among replicas. A single run scales poorly with threads, which stall on each other whenever the
 * worker pool preempts one. All replicas have the same thread count, because it determines the summation order.
 */
export function planReplicas(coreCount = availableParallelism()): { replicaCount: number; threadCount: number } {
  const threadCount = Math.ceil(coreCount / MAX_REPLICAS);
  return { replicaCount: Math.ceil(coreCount / threadCount), threadCount };
}

/**
 * Distributes the runs of a program with constant state over up to `replicaCount` replicas, loaded as runs queue up.
 */
export async function loadReplicated(
  replicaCount: number,
  loadReplica: (replicaIndex: number) => Promise<LoadedProgram>,
): Promise<LoadedProgram> {
  const first = await loadReplica(0);
  const replicas: Promise<LoadedProgram | undefined>[] = [Promise.resolve(first)];
  const freeSlots: LoadedProgram[] = [];
  const waiters: ((replica: LoadedProgram) => void)[] = [];
  const pendingRuns = new Set<Promise<unknown>>();

  function releaseSlot(replica: LoadedProgram): void {
    const next = waiters.shift();
    if (next) next(replica);
    else freeSlots.push(replica);
  }

  function addSlots(replica: LoadedProgram): LoadedProgram {
    for (let slot = 0; slot < RUNS_PER_REPLICA; slot++) releaseSlot(replica);
    return replica;
  }

  async function dispatchRun(feeds: HostArray[]): Promise<HostArray[]> {
    // If a replica fails to load, the remaining replicas execute the runs.
    if (replicas.length < replicaCount && waiters.length >= QUEUED_RUNS_PER_REPLICA * replicas.length)
      replicas.push(loadReplica(replicas.length).then(addSlots, () => undefined));
    const replica = freeSlots.shift() ?? (await new Promise<LoadedProgram>((resolve) => waiters.push(resolve)));
    return replica.run(feeds).finally(() => releaseSlot(replica));
  }

  addSlots(first);
  return {
    run(feeds) {
      const results = dispatchRun(feeds);
      const settled: Promise<unknown> = Promise.allSettled([results]).then(() => pendingRuns.delete(settled));
      pendingRuns.add(settled);
      return results;
    },
    readState: () => first.readState(),
    async unload() {
      await Promise.all(pendingRuns);
      await Promise.all(replicas.map(async (replica) => (await replica)?.unload()));
    },
  };
}
