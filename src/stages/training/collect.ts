import { z } from 'zod';
import { RunError } from '../../util/errors.ts';
import { defineStream } from '../../graphs/stage.ts';
import { dataset, inspections, type DatasetEntry } from '../ports.ts';

const LEGEND_HINT =
  'Assign each mask value a role with --set: choroid, vessel, retina, disc, vitreous, sclera, unknown or background. ' +
  'For example: --set choroid=230 --set retina=26-204 --set disc=255';

/** Lists each problem once, with the keys of the files that have it. */
function describeProblems(problems: Map<string, string[]>): string {
  const count = [...problems.values()].flat().length;
  const lines = Array.from(problems, ([problem, keys]) => `  ${problem}\n    ${keys.join(', ')}`);
  const hint = [...problems.keys()].some((problem) => problem.includes('no meaning given')) ? [LEGEND_HINT] : [];
  return [`The labelled set has ${count} file${count === 1 ? '' : 's'} that cannot be used:`, ...lines, ...hint].join(
    '\n',
  );
}

export default defineStream({
  summary: 'Collects inspections into a data set, or stops the run with all of their problems.',
  options: z.strictObject({}),
  inputs: { input: inspections },
  output: dataset,

  async *run({ input }, _, { stopping, report }) {
    const entries: DatasetEntry[] = [];
    const problems = new Map<string, string[]>();
    let done = 0;
    for await (const { key, value } of input) {
      if (!('problem' in value)) entries.push({ ...value, key, part: 'train' });
      else problems.getOrInsert(value.problem, []).push(key);
      report({ kind: 'progress', unit: 'scans checked', done: ++done });
    }
    if (stopping.aborted) return;
    if (problems.size > 0) throw new RunError(describeProblems(problems));
    const hasRequiredLabels = ({ targets, reference }: DatasetEntry) =>
      targets.includes(reference.kind === 'file' && reference.labels?.kind === 'stored-lines' ? 'retina' : 'choroid');
    if (!entries.some(hasRequiredLabels)) throw new RunError(`No mask has any choroid. ${LEGEND_HINT}`);
    const findMaxLength = (side: 'width' | 'height') => entries.reduce((max, entry) => Math.max(max, entry[side]), 0);
    const largestInSet = { width: findMaxLength('width'), height: findMaxLength('height') };
    const entriesWithSize = entries.map((entry) => ({ ...entry, reference: { ...entry.reference, largestInSet } }));
    yield { key: 'the data set', epoch: 0, value: { entries: entriesWithSize } };
  },
});
