import { LRUCache } from 'lru-cache';
import { expect, test } from 'vitest';
import type { Item } from '../../src/graphs/stage.ts';
import { Random } from '../../src/util/random.ts';
import type { Dataset, DatasetEntry, ScanReference } from '../../src/stages/ports.ts';
import sample from '../../src/stages/training/sample.ts';
import split from '../../src/stages/training/split.ts';

/** Each decodes to 1 MiB. Each subject has three. */
const entries = Array.from({ length: 30 }, (_, index): DatasetEntry => {
  const reference = {
    kind: 'file',
    frame: { format: 'picture', file: `${index}` },
    subject: `${Math.floor(index / 3)}`,
  } as const;
  return { key: `${index}`, reference, width: 1024, height: 512, targets: ['choroid'], digest: '', part: 'train' };
});

function takeSamples(count: number, startPosition: number, megabytes: number, simulated = 0) {
  const context = { random: new Random(1), startPosition, stopping: new AbortController().signal };
  const run = sample.run as (...args: unknown[]) => Iterator<Item<ScanReference>>;
  const items = run({ value: { entries } }, { repeats: 4, megabytes, simulated }, context);
  return Array.from({ length: count }, () => items.next().value as Item<ScanReference>);
}

test('each epoch has every patch once, in a different order', () => {
  const items = takeSamples(240, 0, 1000);
  const [first, second] = [0, 1].map((epoch) => items.filter((item) => item.epoch === epoch).map(({ key }) => key));
  expect(new Set(first).size).toBe(120);
  expect(second).not.toEqual(first);
  expect(second!.toSorted()).toEqual(first!.toSorted());
});

test('the stream resumes at every position', () => {
  const allSamples = takeSamples(260, 0, 8);
  for (let position = 0; position < 250; position++)
    expect(takeSamples(10, position, 8)).toEqual(allSamples.slice(position, position + 10));
});

test('a scan is decoded once an epoch when the data set is larger than the cache', () => {
  let decodeCount = 0;
  const cache = new LRUCache<ScanReference, number>({ max: 8, memoMethod: () => ++decodeCount });
  for (const { value } of takeSamples(120, 0, 8)) cache.memo(value);
  expect(decodeCount).toBe(30);
});

test('no subject is on both sides of a split', () => {
  const run = split.run as (...args: unknown[]) => Dataset;
  for (const [validation, expected] of [
    [0.01, 1],
    [0.3, 3],
    [0.99, 9],
  ]) {
    const result = run({ entries }, { validation }, { random: new Random(validation!) });
    const getSubjects = (part: string) =>
      new Set(result.entries.filter((entry) => entry.part === part).map(({ reference }) => reference.subject));
    expect(getSubjects('validation').size).toBe(expected);
    expect(getSubjects('train').size).toBe(10 - expected!);
  }
  expect(() => run({ entries: entries.slice(0, 3) }, { validation: 0.1 }, { random: new Random() })).toThrow(
    'one subject',
  );
});

test('a fraction of the samples is replaced by new simulated scans, the same after a resume', () => {
  const items = takeSamples(400, 0, 1000, 0.25);
  const simulated = items.filter(({ value }) => value.kind === 'simulated');
  expect(Math.abs(simulated.length - 100)).toBeLessThan(25);
  expect(new Set(simulated.map(({ value }) => JSON.stringify(value))).size).toBe(simulated.length);
  expect(simulated.filter(({ once }) => !once)).toEqual([]);
  expect(takeSamples(50, 130, 1000, 0.25)).toEqual(items.slice(130, 180));
});
