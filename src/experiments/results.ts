import path from 'node:path';
import { SCORE_NAMES } from '../choroid/metrics.ts';
import type { ScoredScan } from '../choroid/score-summary.ts';
import { readCsv } from '../formats/read-csv.ts';
import { getRelativeName } from '../formats/find-files.ts';
import { buildNetwork } from '../models/architectures/index.ts';
import { readModelDescription } from '../models/model.ts';
import { countParameters, collectWeightSpecs } from '../nn/weights.ts';
import { addCounts, type ScoreSeries } from '../report/score-sections.ts';
import type { Cell } from './cells.ts';
import type { Variant } from './variants.ts';

/** A variant's scores on one test set, concatenated over the folds. */
export interface VariantResult extends ScoreSeries {
  variant: Variant;
  trainedOn?: string;
  testedOn?: string;
  parameterCount: number;
  scans: (ScoreSeries['scans'][number] & ScoredScan & { subject: string })[];
}

const readRows = (directory: string, name: string) => readCsv(path.join(directory, name));

/** Reads the successfully scored scans of scores.csv. Their `picture` paths are relative to `root`. */
async function readScoredScans(directory: string, rootDirectory: string): Promise<VariantResult['scans']> {
  return (await readRows(directory, 'scores.csv'))
    .filter(({ status }) => status === 'ok')
    .map((row) => ({
      source: row.source!,
      picture: row.picture ? getRelativeName(rootDirectory, path.join(directory, row.picture)) : undefined,
      subject: row.subject || row.source!,
      group: row.group || undefined,
      scores: Object.fromEntries(
        [...SCORE_NAMES, 'seconds'].filter((name) => row[name]).map((name) => [name, Number(row[name])]),
      ),
    }));
}

async function countModelParameters({ training }: Cell): Promise<number> {
  if (!training) return 0;
  const { network, targets } = await readModelDescription(training.output);
  return countParameters(collectWeightSpecs(buildNetwork(network, targets)));
}

export async function readVariantResults(cells: Cell[], rootDirectory: string): Promise<VariantResult[]> {
  const results = new Map<string, VariantResult>();
  for (const cell of cells) {
    const { variant, trainedOn } = cell;
    for (const { output, testedOn } of cell.evaluations) {
      const key = JSON.stringify([variant.name, trainedOn, testedOn]);
      const result = results.get(key) ?? {
        variant,
        trainedOn,
        testedOn,
        parameterCount: await countModelParameters(cell),
        scans: [],
        counts: {},
      };
      addCounts(result.counts, await readRows(output, 'probabilities.csv'));
      results.set(key, { ...result, scans: [...result.scans, ...(await readScoredScans(output, rootDirectory))] });
    }
  }
  return [...results.values()];
}
