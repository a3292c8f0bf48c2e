import { existsSync } from 'node:fs';
import path from 'node:path';
import { UsageError } from '../util/errors.ts';

import { readGraphFile, getShippedGraphPath } from '../graphs/graph-file.ts';
import type { Graph } from '../graphs/graph.ts';
import { suggestName, getValueAtPath } from '../graphs/problems.ts';
import { expandGraph, openGraph } from '../plugins/open-graph.ts';
import { parseDesign } from './design.ts';
import { parseExperiment } from './schema.ts';
import { listVariants, mergeSettings, type Variant } from './variants.ts';

export const CELLS_DIRECTORY = 'cells';

export interface GraphRun {
  graph: Graph;
  /** The graph file from which `graph` was loaded, with the parameter values in `values`. */
  file: string;
  values: Record<string, unknown>;
  output: string;
}

/** One model, and its scores on each test set. */
export interface Cell {
  variant: Variant;
  /** The label of the training set, when each of several sets trains a separate model. */
  trainedOn?: string;
  fold?: number;
  training?: GraphRun;
  evaluations: (GraphRun & { testedOn?: string })[];
}

export const getCellRuns = ({ training, evaluations }: Cell): GraphRun[] => [
  ...(training ? [training] : []),
  ...evaluations,
];

export const formatCellTitle = ({ variant, trainedOn, fold }: Cell): string =>
  [variant.name, trainedOn, fold && `fold ${fold}`].filter(Boolean).join(', ');

export interface ExperimentRequest {
  /** Path of the experiment file. Graph names resolve against its directory, then against the shipped graphs. */
  file: string;
  output: string;
  values: Record<string, unknown>;
  plugins?: string[];
  /** Accepts missing inputs, for validation without a run. */
  partial?: boolean;
}

/** Validates an experiment and every graph in it, and returns its cells without running any. */
export async function planCells(document: unknown, { file, output, values, plugins, partial }: ExperimentRequest) {
  const experiment = parseExperiment(document, path.basename(file));
  const { trainingSets, testSets, folds, otherValues } = parseDesign(values, partial);
  const overrides = Object.fromEntries(
    Object.entries(otherValues).filter(([key]) => key !== 'extra' && !Object.hasOwn(experiment.factors, key)),
  );
  const declaredParameters = new Set(['train', 'evaluate']);

  async function loadVariantGraph(name: string, variant: Variant, cellValues: Record<string, unknown>) {
    const siblingFile = path.resolve(path.dirname(file), name);
    const graphFile = existsSync(siblingFile) ? siblingFile : getShippedGraphPath(name);
    const source = { document: await readGraphFile(graphFile), file: graphFile, plugins };
    const parameters = Object.keys(getValueAtPath((await expandGraph(source)).document, ['parameters']) ?? {});
    for (const parameter of parameters) declaredParameters.add(parameter);
    const sharedEntries = Object.entries(mergeSettings<Record<string, unknown>>(variant.settings, overrides)).filter(
      ([key]) => parameters.includes(key),
    );
    // These are passed unfiltered, so that a graph without them is rejected: it could not separate the folds.
    const cellEntries = Object.entries(cellValues).filter(
      ([, value]) => value !== undefined && !(Array.isArray(value) && value.length === 0),
    );
    const graphValues = Object.fromEntries([...sharedEntries, ...cellEntries]);
    const graph = await openGraph(source, { name: `${name}, for ${variant.name},`, values: graphValues, partial });
    return { graph, file: graphFile, values: graphValues };
  }

  const cells: Cell[] = [];
  for (const variant of listVariants(experiment, otherValues)) {
    const { train, evaluate = 'evaluate.graph.json' } = variant.settings;
    if (train === undefined)
      throw new UsageError(`${variant.name} has no graph to train with. Set "train", or null for none.`);
    for (const { paths: input, label: trainedOn } of trainingSets) {
      for (const fold of folds ? Array.from({ length: folds }, (_, index) => index + 1) : [undefined]) {
        const cellDirectory = path.join(
          output,
          CELLS_DIRECTORY,
          variant.name,
          trainedOn ?? '',
          fold ? `fold-${fold}` : '',
        );
        const training =
          train === null
            ? undefined
            : {
                ...(await loadVariantGraph(train, variant, { input, folds, fold })),
                output: path.join(cellDirectory, 'model'),
              };
        const evaluations: Cell['evaluations'] = [];
        for (const { paths, label } of folds ? [{ paths: input, label: undefined }] : testSets) {
          const run = await loadVariantGraph(evaluate, variant, { input: paths, folds, fold, model: training?.output });
          evaluations.push({
            ...run,
            output: path.join(cellDirectory, label ? `scores-${label}` : 'scores'),
            testedOn: label,
          });
        }
        cells.push({ variant, trainedOn, fold, training, evaluations });
      }
    }
  }

  const usedSettings = [
    overrides,
    ...cells.flatMap(({ variant }) => (variant.levels && variant.settings.train ? [variant.settings] : [])),
  ];
  const unknownName = usedSettings.flatMap(Object.keys).find((key) => !declaredParameters.has(key));
  if (unknownName) {
    const knownNames = [...declaredParameters, ...Object.keys(experiment.factors), 'extra', 'separate'];
    throw new UsageError(
      `No graph of this experiment has a parameter "${unknownName}". ${suggestName(unknownName, knownNames)}`,
    );
  }
  return { experiment, cells, design: { trainingSets, testSets, folds } };
}
