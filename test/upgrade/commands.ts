// The commands that generate-fixtures.ts runs with release 0.1.0 and the tests repeat with the current build.
// Paths are relative to a directory that holds the fixtures. No command here uses the simulator.
import { SIMULATED_MASK_ARGUMENTS, toSetArguments } from '../support/command.ts';

export const toArguments = (command: string, parameters: object = {}): string[] => [
  ...command.split(' '),
  '--engine',
  'onnx',
  ...toSetArguments(parameters),
];

export const toLabelledArguments = (command: string, parameters: object = {}): string[] => [
  ...toArguments(`run ${command} --input labelled`, parameters),
  ...SIMULATED_MASK_ARGUMENTS,
];

const PATCH_PARAMETERS = { patchWidth: 48, patchHeight: 96, batchSize: 2, rows: 128 };
const FINE_TUNING_PARAMETERS = { ...PATCH_PARAMETERS, steps: 4, simulatedShare: 0 };
const SMALLEST_NETWORK = { name: 'compact-unet', widths: [4, 6], dilations: [2] };

export const SEGMENT_ARGUMENTS = toArguments('segment scans --model model --scale 60,10 --manifest manifest.csv');
export const BUNDLED_SEGMENT_ARGUMENTS = toArguments('segment scans/accepted.png scans/corrected.png --scale 60,10');
export const WATCH_ARGUMENTS = toArguments('run graphs/watch.graph.json --input scans --model model', {
  scale: '60,10',
  quiet: 0.1,
  patience: 5,
});

/** The input's path is part of a training's identity. --input would make it absolute, and --set leaves it relative. */
export const buildCheckpointArguments = (graph: string): string[] => [
  ...toArguments(`run ${graph}`, {
    input: 'labelled',
    ...PATCH_PARAMETERS,
    network: SMALLEST_NETWORK,
    steps: 40,
    patchesPerScan: 7,
  }),
  ...SIMULATED_MASK_ARGUMENTS,
];

export const CUSTOM_TRAINING_ARGUMENTS = toLabelledArguments('graphs/train-denoised.graph.json', {
  ...PATCH_PARAMETERS,
  network: { name: 'dilated-net', width: 4 },
  loss: 'tversky',
  learningRate: 0.02,
});

export interface RecordedRun {
  title: string;
  /** The run's tables are stored in expected/`name`. */
  name: string;
  /** All arguments except --output. */
  args: string[];
  tables: string[];
}

export const RECORDED_RUNS: RecordedRun[] = [
  {
    title: 'a copied segment graph, with non-default parameters',
    name: 'segment',
    args: toArguments('run graphs/segment.graph.json --input scans --model model', {
      scale: '60,10',
      manifest: 'manifest.csv',
      thickness: 'perpendicular',
      width: 1500,
      time: true,
    }),
    tables: ['measurements.csv', 'acquisitions.csv'],
  },
  {
    title: 'a copied evaluate graph',
    name: 'evaluate',
    args: toLabelledArguments('graphs/evaluate.graph.json --model model'),
    tables: ['scores.csv'],
  },
  {
    title: 'a copied train graph that fine-tunes the model',
    name: 'fine-tune',
    args: toLabelledArguments('graphs/train.graph.json --model model', FINE_TUNING_PARAMETERS),
    tables: ['history.csv'],
  },
  {
    title: 'fine-tuning on the reviewed frames of a results directory',
    name: 'fine-tune-reviewed',
    args: toArguments('run graphs/train.graph.json --input results --model model', FINE_TUNING_PARAMETERS),
    tables: ['history.csv'],
  },
  {
    title: 'scoring against the reviewed frames of a results directory',
    name: 'evaluate-reviewed',
    args: toArguments('run graphs/evaluate.graph.json --input results --model model'),
    tables: ['scores.csv'],
  },
  {
    title: 'a copied experiment',
    name: 'experiment',
    args: toLabelledArguments('graphs/kugelman-unet.experiment.json --test held-out', {
      architecture: 'Standard',
      contrast: 'CE',
      network: { name: 'unet', width: 2 },
      steps: 3,
      batchSize: 1,
      left: 8,
      right: 8,
    }),
    // The scores of a network after 3 steps depend on rounding, so its losses are compared instead.
    tables: ['cells/Standard.CE/model/history.csv', 'cells/Baseline/scores/scores.csv'],
  },
  {
    title: 'the graph in docs/graphs.md',
    name: 'docs-graph',
    args: toArguments('run docs/example.graph.json --input choroid-only', { step: 2 }),
    tables: ['scores.csv'],
  },
  {
    title: 'examples/denoise.graph.json and its plugin',
    name: 'denoise',
    args: toLabelledArguments('examples/denoise.graph.json', { reach: 1 }),
    tables: ['scores.csv'],
  },
  {
    title: 'training with the network, loss and stage in examples/',
    name: 'custom-training',
    args: [...CUSTOM_TRAINING_ARGUMENTS, ...toSetArguments({ steps: 4 })],
    tables: ['history.csv'],
  },
  {
    title: "a model with a plugin's network and preprocessing step",
    name: 'custom-model',
    args: toLabelledArguments('graphs/evaluate-denoised.graph.json --model custom-model', { withhold: false }),
    tables: ['scores.csv'],
  },
];
