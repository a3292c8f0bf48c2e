import { z } from 'zod';
import { RunError } from '../../util/errors.ts';
import { defineMap } from '../../graphs/stage.ts';
import { clamp } from '../../imaging/plane.ts';
import { dataset, type DatasetEntry } from '../ports.ts';
import { getSubject } from '../../datasets/subjects.ts';

/** With fewer reviewed subjects, holding one out would remove too much of the training data. */
const MIN_REVIEWED_SUBJECTS = 5;

const isReviewed = ({ reference }: DatasetEntry) =>
  reference.kind === 'file' && reference.labels?.kind === 'correction';

export default defineMap({
  summary: 'Holds out whole subjects for validation. Fewer than five reviewed subjects are used for both splits.',
  options: z.strictObject({
    validation: z.number().gt(0).lt(1).default(0.1).describe('The fraction of subjects. Each split gets at least one.'),
  }),
  input: dataset,
  output: dataset,
  thread: 'main',
  random: true,

  run({ entries }, { validation }, { random }) {
    const subjects = random.shuffled([...new Set(entries.map(getSubject))]);
    if (subjects.length < MIN_REVIEWED_SUBJECTS && entries.every(isReviewed))
      return { entries: [...entries, ...entries.map((entry): DatasetEntry => ({ ...entry, part: 'validation' }))] };
    if (subjects.length < 2) {
      throw new RunError(
        `All scans seem to be of one subject, "${subjects[0]}", so none can be held out for validation. ` +
          'Say which part of a name is the subject with --set subject=REGEX, or use --set "subject=.+" if each scan is of another.',
      );
    }
    const validationSubjects = new Set(
      subjects.slice(0, clamp(Math.round(validation * subjects.length), 1, subjects.length - 1)),
    );
    return {
      entries: entries.map((entry): DatasetEntry => ({
        ...entry,
        part: validationSubjects.has(getSubject(entry)) ? 'validation' : 'train',
      })),
    };
  },
});
