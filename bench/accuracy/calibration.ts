// npm run bench calibration -- [--count N] [--model DIR] [--cli FILE] [--set NAME=VALUE] [--output DIR]
// Compares the values and their SDs with the true values of held-out simulated scans.
import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { isChoroid, LABEL_VALUES } from '../../src/choroid/label-map.ts';
import { CHOROID, isIn, isNotIn, VESSEL, VESSELS_KNOWN } from '../../src/choroid/labels.ts';
import type { Scale } from '../../src/formats/scale.ts';
import { createPlane, type Plane } from '../../src/imaging/plane.ts';
import { computeRegressionSlope, mean, median } from '../../src/statistics/descriptive.ts';
import {
  COMMON_OPTIONS,
  parseCount,
  resolveCommandOptions,
  resolveOutputDirectory,
  runSegment,
  type Measurement,
  type SegmentResults,
} from './command.ts';
import { formatFixed, formatPercent, formatTable } from './format.ts';
import { simulateHeldOutScan } from './input-scans.ts';
import { encodePlane, readPlane } from './scan-variants.ts';
import { computeDice, computeFraction, omitNaN, summarizeErrors, TARGET_COVERAGE } from './statistics.ts';
import { computeTrueProfile, computeTrueValues } from './true-values.ts';

const DEFAULT_SCAN_COUNT = 200;
const GROSS_ERROR_UM = 50;
const WORST_CASE_COUNT = 5;
const THICKNESS_COLUMNS = ['subfoveal_thickness_um', 'mean_thickness_um', 'scan_mean_thickness_um'];
/** For images with no eye, so that a missing scale is not the reason why their values are withheld. */
const NON_EYE_SCALE = { x: 11.5, y: 3.87 };

interface Sample extends Measurement {
  source: string;
  /** The column of measurements.csv, or the name of a per-column quantity. */
  quantity: string;
  /** NaN if the labels do not determine it. */
  trueValue: number;
  /** False if a correct result has no value, which excludes the sample from the yield. */
  isExpected: boolean;
}

const isGiven = ({ given }: Sample) => !Number.isNaN(given);

async function collectSamples(results: SegmentResults, source: string, labels: Plane, scale: Scale): Promise<Sample[]> {
  const profile = computeTrueProfile(labels);
  const expectedValues = computeTrueValues(profile, scale);
  // A scan that misses the fovea can still get foveal values. They are checked at the reported column.
  const trueValues = Number.isNaN(profile.foveaColumn)
    ? computeTrueValues({ ...profile, foveaColumn: results.getMeasurement(source, 'fovea_column').given }, scale)
    : expectedValues;
  const samples = Object.entries(trueValues).map(([quantity, trueValue]) => ({
    ...results.getMeasurement(source, quantity),
    source,
    quantity,
    trueValue,
    isExpected: !Number.isNaN(expectedValues[quantity as keyof typeof expectedValues]),
  }));
  for (const [name, table, column] of [
    ['csi', 'boundaries', 'csi'],
    ['thickness', 'profile', 'thickness_px'],
  ] as const) {
    const values = await results.readFrameColumn(source, table, column);
    const sds = await results.readFrameColumn(source, 'profile', `${name}_sd_px`);
    const quantity = `${name}_px, per column`;
    for (const [x, trueValue] of profile[name].entries()) {
      const [given, sd] = [values[x] ?? NaN, sds[x] ?? NaN];
      samples.push({ source, quantity, given, estimate: given, sd, trueValue, isExpected: !Number.isNaN(trueValue) });
    }
  }
  return samples;
}

/** Withheld pixels count as missed. `cviPoint` is [true, predicted], over the columns with a predicted choroid. */
function scoreLabelMap(predicted: Plane, { width, height, pixels }: Plane) {
  let [trueArea, trueLumen, predictedArea, predictedLumen] = [0, 0, 0, 0];
  const hasPrediction = new Uint8Array(width);
  for (let index = 0; index < pixels.length; index++)
    if (isChoroid(predicted.pixels[index]!)) hasPrediction[index % width] = 1;
  for (let index = 0; index < pixels.length; index++) {
    if (!hasPrediction[index % width] || !(pixels[index]! & VESSELS_KNOWN)) continue;
    if (isIn(pixels[index]!, CHOROID)) trueArea++;
    if (pixels[index]! & VESSEL) trueLumen++;
    if (isChoroid(predicted.pixels[index]!)) predictedArea++;
    if (predicted.pixels[index] === LABEL_VALUES.vessel) predictedLumen++;
  }
  return {
    layerDice: computeDice(
      width * height,
      (index) => isChoroid(predicted.pixels[index]!),
      (index) => (isNotIn(pixels[index]!, CHOROID) ? false : isIn(pixels[index]!, CHOROID) || undefined),
    ),
    vesselDice: computeDice(
      width * height,
      (index) => predicted.pixels[index] === LABEL_VALUES.vessel,
      (index) => (pixels[index]! & VESSELS_KNOWN ? (pixels[index]! & VESSEL) !== 0 : undefined),
    ),
    // labels.png has no vessel pixels when the vessels are withheld.
    cviPoint: [trueLumen / trueArea, predictedLumen > 0 ? predictedLumen / predictedArea : NaN] as [number, number],
  };
}

function formatErrorTable(samplesByQuantity: Map<string, Sample[]>, member: 'given' | 'estimate'): string {
  const rows = [...samplesByQuantity].map(([quantity, samples]) => {
    const summary = summarizeErrors(
      samples.map((sample) => ({ error: sample[member] - sample.trueValue, sd: sample.sd })),
    );
    const digitCount = quantity.endsWith('_um') ? 1 : 3;
    const expectedSamples = samples.filter(({ isExpected }) => isExpected);
    return [
      quantity,
      String(summary.count),
      formatPercent(computeFraction(expectedSamples, (sample) => !Number.isNaN(sample[member]))),
      formatFixed(summary.meanError, digitCount),
      formatFixed(summary.meanAbsoluteError, digitCount),
      formatPercent(summary.coverage),
      formatFixed(summary.sdFactor, 2),
    ];
  });
  return formatTable([
    ['value', 'count', 'yield', 'signed error', 'absolute error', 'within 2 SD', 'SD factor'],
    ...rows,
  ]);
}

function formatGrossErrors(samples: Sample[]): string {
  const getError = ({ given, trueValue }: Sample) => Math.abs(given - trueValue);
  const givenSamples = samples.filter(isGiven);
  const comparable = givenSamples.filter(({ trueValue }) => !Number.isNaN(trueValue));
  const grossErrors = comparable.filter((sample) => getError(sample) > GROSS_ERROR_UM);
  const worstCases = grossErrors
    .toSorted((a, b) => getError(b) - getError(a))
    .slice(0, WORST_CASE_COUNT)
    .map(
      ({ source, given, trueValue }) => `\n    ${source}: expected ${trueValue.toFixed(0)}, got ${given.toFixed(0)}`,
    );
  return `  ${samples[0]!.quantity}: ${formatPercent(grossErrors.length / comparable.length)} (${grossErrors.length} of ${comparable.length}; ${givenSamples.length - comparable.length} more have no true value)${worstCases.join('')}`;
}

const formatDice = (scores: number[]) =>
  `mean ${formatFixed(mean(omitNaN(scores)), 3)}, median ${formatFixed(median(omitNaN(scores)), 3)}`;

const formatSlope = (points: [number, number][]) =>
  formatFixed(computeRegressionSlope(points.filter((point) => !point.some(Number.isNaN))), 2);

/** `args` are the command-line arguments after the benchmark's name. Returns the report. */
export async function runCalibration(args: string[], temporaryDirectory: string): Promise<string> {
  const { values } = parseArgs({ args, options: COMMON_OPTIONS });
  const scanCount = parseCount(values.count, DEFAULT_SCAN_COUNT);
  const outputDirectory = resolveOutputDirectory(values.output, temporaryDirectory);
  const imageDirectory = path.join(outputDirectory, 'images');
  mkdirSync(imageDirectory);

  const scans = [];
  for (let index = 0; index < scanCount; index++) {
    const { image, labels, spacingUm } = await simulateHeldOutScan(index);
    const source = `simulated-${index}.png`;
    writeFileSync(path.join(imageDirectory, source), await encodePlane(image));
    scans.push({ source, labels: labels!, scale: spacingUm ?? NON_EYE_SCALE, hasEye: spacingUm !== undefined });
  }
  const scales = new Map(scans.map(({ source, scale }) => [source, scale]));
  const resultDirectory = path.join(outputDirectory, 'results');
  const results = await runSegment(imageDirectory, scales, resultDirectory, resolveCommandOptions(values));

  const samples: Sample[] = [];
  const scores = [];
  for (const { source, labels, scale } of scans.filter(({ hasEye }) => hasEye)) {
    samples.push(...(await collectSamples(results, source, labels, scale)));
    const labelFile = results.findFrameFile(source, 'labels.png');
    scores.push(scoreLabelMap(labelFile ? await readPlane(labelFile) : createPlane(labels), labels));
  }
  const samplesByQuantity = Map.groupBy(samples, ({ quantity }) => quantity);
  const nonEyeSources = scans.filter(({ hasEye }) => !hasEye).map(({ source }) => source);
  const measuredNonEyeSources = nonEyeSources.filter((source) =>
    THICKNESS_COLUMNS.some((column) => !Number.isNaN(results.getMeasurement(source, column).given)),
  );
  const hasEstimates = samples.some((sample) => !isGiven(sample) && !Number.isNaN(sample.estimate));
  const cviPoints = samplesByQuantity.get('cvi')!.map(({ trueValue, given }): [number, number] => [trueValue, given]);

  return [
    `${scanCount} held-out varied simulated scans. Errors are result minus true value. Yield is over the scans that have a true value.`,
    `Multiplying each SD by "SD factor" would put ${100 * TARGET_COVERAGE}% of the errors within 2 SD.`,
    'Given values:',
    formatErrorTable(samplesByQuantity, 'given'),
    hasEstimates
      ? `Given values and those in estimates.csv:\n${formatErrorTable(samplesByQuantity, 'estimate')}`
      : 'The run wrote no estimates of withheld values.',
    `Given thicknesses with an error over ${GROSS_ERROR_UM} um:`,
    ...THICKNESS_COLUMNS.map((column) => formatGrossErrors(samplesByQuantity.get(column)!)),
    `Images with no eye that have a thickness: ${measuredNonEyeSources.length} of ${nonEyeSources.length} ${measuredNonEyeSources.join(', ')}`,
    `Layer Dice: ${formatDice(scores.map(({ layerDice }) => layerDice))}`,
    `Vessel Dice: ${formatDice(scores.map(({ vesselDice }) => vesselDice))}`,
    `Slope of predicted on true CVI: ${formatSlope(scores.map(({ cviPoint }) => cviPoint))} over whole scans, ${formatSlope(cviPoints)} for the cvi column`,
  ].join('\n');
}
