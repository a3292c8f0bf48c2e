import path from 'node:path';
import { ignoreElements, merge, type Observable } from 'rxjs';
import { GarbageCollectionScheduler } from '../../util/garbage-collection.ts';
import { getByteSize } from '../../util/shared-memory.ts';
import { executeTask, type ItemFunction, type Outcome, type Task, type TimedOutcome } from '../../workers/task.ts';
import { getConsumers, type GraphNode } from '../graph.ts';
import { runsInPool, type ExecutionUnit } from '../plan.ts';
import { isPerItemStage, isScatterStage } from '../stage.ts';
import { broadcast } from './broadcast.ts';
import { generateEntries, concatenateInputs, type StageCall } from './generators.ts';
import { joinBranches } from './join.ts';
import { mapInOrder } from './map-in-order.ts';
import { generateOnDemand } from './on-demand.ts';
import { getItemHeader, StageError, type Entry, type Packet } from './packet.ts';
import type { UnitProfiler } from './unit-profiler.ts';
import { runScatterTask } from './scatter.ts';
import { withCache } from './result-cache.ts';
import { CreditWindow } from './credit-window.ts';

/** The session's services to its streams. */
export interface RuntimeServices {
  seed: number;
  createStageCall(node: GraphNode): StageCall;
  runInPool(task: Task): Promise<TimedOutcome>;
  claimOutput(): Promise<string>;
  /** Aborted when the session is disposed. */
  closing: AbortSignal;
  /** Registers work that the session awaits before it closes. */
  trackWork(work: Promise<unknown>): void;
  /** Empty unless the run is profiled. */
  profilers: Map<ExecutionUnit, UnitProfiler>;
}

function createItemTransform(
  unit: ExecutionUnit,
  services: RuntimeServices,
  collector: GarbageCollectionScheduler,
): (entry: Entry) => Promise<Entry> {
  const { nodes } = unit;
  const profiler = services.profilers.get(unit);
  const last = nodes.at(-1)!;
  const steps = nodes.map((node) => ({
    id: node.id,
    type: node.type,
    plugin: node.stage.plugin,
    settings: services.createStageCall(node).settings,
  }));
  const writes = nodes.some(({ stage }) => stage.writes);
  const firstStage = nodes[0]!.stage;
  const scatterOptions = { concurrency: unit.window.items, closing: services.closing, runTask: services.runInPool };

  function startTask(task: Task): Promise<TimedOutcome> {
    if (isScatterStage(firstStage)) return runScatterTask(task, firstStage, scatterOptions);
    return runsInPool(last) ? services.runInPool(task) : executeTask(task, () => last.stage.run as ItemFunction);
  }

  async function computeOutcome(task: Task): Promise<Outcome> {
    const work = startTask(task);
    services.trackWork(work);
    const { stepDurationsMs, ...outcome } = await (profiler?.measureActivity('working', work) ?? work);
    profiler?.recordStepDurations(stepDurationsMs);
    collector.addBytes(getByteSize(outcome));
    return outcome;
  }
  const computeCached = last.cache && withCache(computeOutcome, last.cache.megabytes);

  return async (entry) => {
    if (!('value' in entry)) return entry;
    const header = getItemHeader(entry);
    const output = writes ? path.join(await services.claimOutput(), entry.stagingDirectory ?? '') : '';
    const execute = computeCached && !entry.once ? computeCached : computeOutcome;
    const outcome = await execute({ steps, value: entry.value, header, seed: services.seed, output });
    if ('value' in outcome)
      return outcome.value === undefined ? { ...header, skipped: true } : { ...header, ...outcome };
    if (outcome.failure.scope !== 'input') throw new StageError(outcome.failure, entry.key);
    return { ...header, ...outcome };
  };
}

/** Builds the streams of a planned graph. Subscribing runs it; it completes when every sink has finished. */
export function connectUnits(units: ExecutionUnit[], services: RuntimeServices): Observable<never> {
  const nodes = units.flatMap((unit) => unit.nodes);
  const streams = new Map<string, Observable<Packet>>();
  const sinks: Observable<Packet>[] = [];
  const collector = new GarbageCollectionScheduler();

  function createUnitStream(unit: ExecutionUnit): Observable<Packet> {
    const first = unit.nodes[0]!;
    const inputs = Object.keys(first.stage.inputs).map((name): [string, Observable<Packet>] => {
      const parts = first.from[name]!.map((id) => streams.get(id)!);
      return [
        name,
        parts.length === 1
          ? parts[0]!
          : generateOnDemand(parts, concatenateInputs, new CreditWindow(unit.window), services.trackWork),
      ];
    });
    const profiler = services.profilers.get(unit);
    const window = new CreditWindow(unit.window, profiler);
    if (isPerItemStage(first.stage)) {
      const input = first.stage.kind === 'join' ? joinBranches(Object.fromEntries(inputs)) : inputs[0]![1];
      return input.pipe(mapInOrder(createItemTransform(unit, services, collector), window));
    }
    const sources = inputs.map(([, stream]) => stream);
    const generateOutput = (entries: AsyncIterable<Entry>[]) =>
      generateEntries(services.createStageCall(first), entries);
    return generateOnDemand(
      sources,
      profiler?.instrumentGenerator(generateOutput) ?? generateOutput,
      window,
      services.trackWork,
    );
  }

  for (const unit of units) {
    const { id, stage } = unit.nodes.at(-1)!;
    if (stage.kind === 'sink') sinks.push(createUnitStream(unit));
    else streams.set(id, broadcast(createUnitStream(unit), getConsumers(nodes, id).length));
  }
  return merge(...sinks).pipe(ignoreElements());
}
