import { z } from 'zod';
import { RunError } from '../../util/errors.ts';
import { defineMap } from '../../graphs/stage.ts';
import { Random } from '../../util/random.ts';
import { dataset } from '../ports.ts';
import { getSubject } from '../../datasets/subjects.ts';

export default defineMap({
  summary: 'For cross-validation: assigns the subjects to folds, and keeps one fold or all the others.',
  options: z
    .strictObject({
      folds: z.int().min(2).optional().describe('The number of folds. If unset, every scan is kept.'),
      fold: z.int().min(1).default(1).describe('The index of the fold, from 1.'),
      keep: z.enum(['fold', 'others']).describe('Keep the fold, to score on, or the others, to train on.'),
    })
    .refine(({ fold, folds = 1 }) => fold <= folds, { path: ['fold'], message: 'There are not that many folds' }),
  example: { folds: 5, fold: 1, keep: 'others' },
  input: dataset,
  output: dataset,
  thread: 'main',

  run({ entries }, { folds, fold, keep }) {
    if (folds === undefined) return { entries };
    // Neither the seed nor the graph may change the folds, or a model could be scored on its own subjects.
    const subjects = new Random('folds').shuffled([...new Set(entries.map(getSubject))].toSorted());
    if (subjects.length < folds)
      throw new RunError(`${subjects.length} subjects cannot fill ${folds} folds. Use fewer.`);
    const foldSubjects = new Set(subjects.filter((_, index) => index % folds === fold - 1));
    return { entries: entries.filter((entry) => foldSubjects.has(getSubject(entry)) === (keep === 'fold')) };
  },
});
