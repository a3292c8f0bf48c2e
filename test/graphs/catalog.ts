// Stages on numbers, for testing the runtime without any built-in stage.
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { threadId } from 'node:worker_threads';
import { z } from 'zod';
import { InputError } from '../../src/util/errors.ts';
import * as graphs from '../../src/graphs/stage.ts';
import { allocateSharedBytes } from '../../src/util/shared-memory.ts';
import cache from '../../src/stages/flow/cache.ts';

export interface NumberItem {
  n: number;
  bytes?: Uint8Array;
  trace?: number[];
}

const numbersPort: graphs.Port<NumberItem> = { name: 'numbers' };
const totalPort: graphs.Port<number> = { name: 'a total', single: true };
const noOptions = z.strictObject({});

/** State recorded by the stages that run on the main thread. */
export const observed = {
  produced: 0,
  maxBacklog: 0,
  closed: 0,
  finished: 0,
  items: [] as (graphs.Item<NumberItem> | graphs.FailedItem)[],
};

let activeTaskCount = 0;

const stages: Record<string, graphs.Stage> = {
  cache,
  count: graphs.defineSource({
    summary: 'Counts up.',
    options: z.strictObject({ from: z.int().default(0), to: z.number().default(1e9), bytes: z.int().default(0) }),
    output: numbersPort,
    *run({ from, to, bytes }) {
      try {
        for (let n = from; n < to; n++) {
          observed.produced++;
          yield { key: `item-${n}`, epoch: 0, value: { n, bytes: allocateSharedBytes(bytes) } };
        }
      } finally {
        observed.closed++;
      }
    },
  }),
  work: graphs.defineMap({
    summary: 'Multiplies after an optional delay, and injects a fault at a given item.',
    options: z.strictObject({
      times: z.number().default(1),
      maxDelayMs: z.number().default(0),
      outputBytes: z.int().optional(),
      dropEvery: z.int().optional(),
      fault: z.strictObject({ at: z.int(), kind: z.enum(['input', 'bug', 'exit', 'function']) }).optional(),
    }),
    input: numbersPort,
    output: numbersPort,
    async run(value, { times, maxDelayMs, outputBytes, dropEvery, fault }) {
      if (maxDelayMs > 0) await sleep(((value.n * 7) % 5) * (maxDelayMs / 4));
      if (fault?.at === value.n) {
        if (fault.kind === 'exit') process.exit(9);
        if (fault.kind === 'function') return { ...value, method() {} };
        throw fault.kind === 'input' ? new InputError('Unreadable.') : new TypeError('Injected bug.');
      }
      if (dropEvery && value.n % dropEvery === 0) return undefined;
      return {
        n: value.n * times,
        bytes: outputBytes ? allocateSharedBytes(outputBytes) : value.bytes,
        trace: [...(value.trace ?? []), threadId],
      };
    },
  }),
  concurrency: graphs.defineMap({
    summary: 'Returns the number of active tasks on its thread.',
    options: noOptions,
    input: numbersPort,
    output: numbersPort,
    async run() {
      activeTaskCount++;
      await setImmediate();
      return { n: activeTaskCount-- };
    },
  }),
  stamp: graphs.defineMap({
    summary: 'Records a timestamp, which distinguishes computations.',
    options: noOptions,
    input: numbersPort,
    output: numbersPort,
    run: ({ n }) => ({ n, bytes: allocateSharedBytes(2 ** 20), trace: [Number(process.hrtime.bigint() % 2n ** 50n)] }),
  }),
  draw: graphs.defineMap({
    summary: 'Records a random number.',
    options: noOptions,
    input: numbersPort,
    output: numbersPort,
    random: true,
    run: ({ n, trace = [] }, _, { random }) => ({ n, trace: [...trace, random.next()] }),
  }),
  pair: graphs.defineJoin({
    summary: 'Records the numbers of two branches.',
    options: noOptions,
    inputs: { left: numbersPort, right: numbersPort },
    output: numbersPort,
    run: ({ left, right }) => ({ n: left.n, trace: [left.n, right.n] }),
  }),
  repeat: graphs.defineExpand({
    summary: 'Emits each value several times.',
    options: z.strictObject({ times: z.number() }),
    input: numbersPort,
    output: numbersPort,
    *run({ key, value }, { times }) {
      for (let epoch = 0; epoch < times; epoch++) {
        observed.produced++;
        yield { key, epoch, value };
      }
    },
  }),
  sum: graphs.defineStream({
    summary: 'Sums all values.',
    options: noOptions,
    inputs: { input: numbersPort },
    output: totalPort,
    async *run({ input }) {
      let value = 0;
      for await (const item of input) value += item.value.n;
      yield { key: 'total', epoch: 0, value };
    },
  }),
  keep: graphs.defineSink({
    summary: 'Collects the items, without their bytes.',
    options: z.strictObject({ delayMs: z.number().default(0), take: z.number().default(Infinity) }),
    inputs: { input: numbersPort },
    recordsFailures: true,
    async run({ input }, { delayMs, take }) {
      let consumedCount = 0;
      for await (const item of input) {
        if (delayMs > 0) await sleep(delayMs);
        observed.maxBacklog = Math.max(observed.maxBacklog, observed.produced - consumedCount);
        observed.items.push('value' in item ? { ...item, value: { ...item.value, bytes: undefined } } : item);
        if (++consumedCount === take) break;
      }
      observed.finished++;
    },
  }),
  'keep-total': graphs.defineSink({
    summary: 'Collects a total.',
    options: noOptions,
    inputs: { input: totalPort },
    async run({ input }) {
      for await (const item of input) observed.items.push({ ...item, value: { n: item.value } });
    },
  }),
};

export const catalog: graphs.Catalog = Object.fromEntries(
  Object.entries(stages).map(([type, stage]) => [type, async () => ({ default: stage })]),
);
