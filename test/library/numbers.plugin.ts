import { threadId } from 'node:worker_threads';
import { defineExpand, defineMap, definePort, defineSource, defineStream, InputError, z } from 'choroid-pipeline';

const numbersPort = definePort(
  'numbers',
  z.object({ n: z.number(), thread: z.int().optional(), group: z.string().optional() }),
);
const emptyOptions = z.strictObject({});

export const stages = {
  count: defineSource({
    summary: 'Counts up.',
    options: z.strictObject({ from: z.int().default(0), to: z.int().default(1e9), group: z.string().optional() }),
    output: numbersPort,
    *run({ from, to, group }) {
      for (let n = from; n < to; n++) yield { key: `item-${n}`, epoch: 0, value: { n, group } };
    },
  }),
  square: defineMap({
    summary: 'Squares each number after blocking for `ms`, and fails on 13.',
    options: z.strictObject({ ms: z.number().default(0) }),
    input: numbersPort,
    output: numbersPort,
    run({ n }, { ms }) {
      if (n === 13) throw new InputError('The input 13 is invalid.');
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
      return { n: n * n, thread: threadId };
    },
  }),
  twice: defineExpand({
    summary: 'Repeats each item.',
    options: emptyOptions,
    input: numbersPort,
    output: numbersPort,
    run: (item) => [item, { ...item, key: `${item.key}-again` }],
  }),
  total: defineStream({
    summary: 'The running sum.',
    options: emptyOptions,
    inputs: { input: numbersPort },
    output: numbersPort,
    async *run({ input }) {
      let n = 0;
      for await (const item of input) yield { ...item, value: { n: (n += item.value.n) } };
    },
  }),
};
