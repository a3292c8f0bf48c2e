import { runsInPool, type ExecutionUnit } from '../plan.ts';
import type { Entry } from './packet.ts';
import type { Profile, StageProfile } from './profile.ts';

type Activity = 'working' | 'starved' | 'blocked';
type EntryGenerator = (inputs: AsyncIterable<Entry>[]) => AsyncIterable<Entry>;

/** Divides one unit's wall time into working, waiting for input, and blocked by backpressure. */
export class UnitProfiler {
  readonly unit: ExecutionUnit;
  readonly startTime = performance.now();
  readonly durationsMs = { working: 0, starved: 0, blocked: 0 };
  /** The totals of each per-item stage in the unit. */
  readonly steps: { items: number; durationsMs: number }[] = [];
  readonly counts = { consumed: 0, produced: 0 };
  readonly #activeCounts: Record<Activity, number> = { working: 0, starved: 0, blocked: 0 };
  #lastChangeTime = this.startTime;

  constructor(unit: ExecutionUnit) {
    this.unit = unit;
  }

  async measureActivity<T>(activity: Activity, work: Promise<T>): Promise<T> {
    this.#updateActivity(activity, 1);
    try {
      return await work;
    } finally {
      this.#updateActivity(activity, -1);
    }
  }

  recordStepDurations(ms: number[]): void {
    ms.forEach((durationMs, index) => {
      const step = (this.steps[index] ??= { items: 0, durationsMs: 0 });
      step.items++;
      step.durationsMs += durationMs;
    });
  }

  /** Counts a generator as working while its `next()` is pending, except while it awaits one of its inputs. */
  instrumentGenerator(generate: EntryGenerator): EntryGenerator {
    return (inputs) =>
      this.#instrumentIterable(
        'working',
        'produced',
        generate(inputs.map((input) => this.#instrumentIterable('starved', 'consumed', input))),
      );
  }

  async *#instrumentIterable(
    activity: Activity,
    counter: 'consumed' | 'produced',
    entries: AsyncIterable<Entry>,
  ): AsyncGenerator<Entry> {
    const iterator = entries[Symbol.asyncIterator]();
    try {
      for (;;) {
        const next = await this.measureActivity(activity, iterator.next());
        if (next.done) return;
        this.counts[counter]++;
        yield next.value;
      }
    } finally {
      await iterator.return?.();
    }
  }

  #updateActivity(activity: Activity, delta: number): void {
    const { working, starved, blocked } = this.#activeCounts;
    const now = performance.now();
    this.durationsMs[working > 0 && starved === 0 ? 'working' : blocked > 0 ? 'blocked' : 'starved'] +=
      now - this.#lastChangeTime;
    this.#lastChangeTime = now;
    this.#activeCounts[activity] += delta;
  }
}

export function buildProfile(profilers: UnitProfiler[], workers: number): Profile {
  const wallMs = performance.now() - profilers[0]!.startTime;
  const stages = profilers.flatMap(({ unit, durationsMs, steps, counts }) =>
    unit.nodes.map((node, index): StageProfile => {
      const inPool = runsInPool(node);
      const working = inPool ? (steps[index]?.durationsMs ?? 0) : durationsMs.working;
      return {
        id: node.id,
        thread: inPool ? 'pool' : 'main',
        items: steps[index]?.items ?? (node.stage.kind === 'sink' ? counts.consumed : counts.produced),
        working: working / 1000,
        waitingForInput: durationsMs.starved / 1000,
        waitingForRoom: durationsMs.blocked / 1000,
        load: working / wallMs / (inPool ? workers : 1),
      };
    }),
  );
  // Pool stages share the same threads, so their combined load is what can be the bottleneck.
  const stagesByLoad = stages.toSorted((a, b) => b.load - a.load);
  const [poolStages, mainStages] = (['pool', 'main'] as const).map((thread) =>
    stagesByLoad.filter((stage) => stage.thread === thread),
  );
  const poolLoad = poolStages!.reduce((total, { load }) => total + load, 0);
  const bottleneck = (poolLoad > mainStages![0]!.load ? poolStages : mainStages)![0]!.id;
  return { seconds: wallMs / 1000, workers, stages, bottleneck };
}
