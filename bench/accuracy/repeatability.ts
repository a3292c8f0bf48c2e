// npm run bench repeatability -- [path...] [--scale X,Y] [--model DIR] [--cli FILE] [--set NAME=VALUE] [--output DIR]
// Measures how much the results depend on how a scan was saved. With no paths, it uses --count simulated scans.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { isPlausibleScale, type Scale } from '../../src/formats/scale.ts';
import { mean } from '../../src/statistics/descriptive.ts';
import {
  COMMON_OPTIONS,
  parseCount,
  resolveCommandOptions,
  resolveOutputDirectory,
  resolveUserPath,
  runSegment,
  type CommandOptions,
  type SegmentResults,
} from './command.ts';
import { formatFixed, formatPercent, formatTable } from './format.ts';
import { parseScale, readInputScans, simulateInputScans, type InputScan } from './input-scans.ts';
import { compressBelowBoundary, encodePlane, interpolateGaps, readPlane, SCAN_VARIANTS } from './scan-variants.ts';
import { computeFraction, isFlip, omitNaN, summarizePairs, type ValuePair } from './statistics.ts';

const DEFAULT_SIMULATED_COUNT = 24;
const COMPRESSION_FACTOR = 0.96;
const WORST_CASE_COUNT = 5;
const THICKNESS_COLUMN = 'subfoveal_thickness_um';

interface NamedPair extends ValuePair {
  scanName: string;
  variantName: string;
}

export interface RepeatabilityResult {
  /** The sub-foveal thickness of each original scan, or NaN if withheld. */
  originalThicknesses: number[];
  thicknessPairs: NamedPair[];
  cviPairs: NamedPair[];
  /** By column. `original` is the expected value: the original scan's times COMPRESSION_FACTOR. */
  compressionPairs: Record<string, NamedPair[]>;
}

interface SavedScan {
  name: string;
  originalFile: string;
  /** File names by variant name. */
  variantFiles: Map<string, string>;
}

/** Writes each scan and its variants to `directory`, except for files that exist. */
async function writeVariants(scans: AsyncIterable<InputScan>, directory: string) {
  const savedScans: SavedScan[] = [];
  const scales = new Map<string, Scale>();
  mkdirSync(directory, { recursive: true });
  for await (const { name, image, scale } of scans) {
    const stem = `${savedScans.length}-${name.replaceAll(/[^\w.-]/g, '_')}`;
    const saveFile = async (suffix: string, fileScale: Scale, encode: () => Promise<Buffer>) => {
      const file = `${stem}.${suffix}`;
      if (!existsSync(path.join(directory, file))) writeFileSync(path.join(directory, file), await encode());
      scales.set(file, fileScale);
      return file;
    };
    const originalFile = await saveFile('original.png', scale, () => encodePlane(image));
    const variantFiles = new Map<string, string>();
    for (const variant of SCAN_VARIANTS) {
      const variantScale = variant.getScale?.(scale, image) ?? scale;
      // `segment` would reject the whole manifest.
      if (!isPlausibleScale(variantScale)) continue;
      const suffix = `${variant.name}.${variant.extension}`;
      variantFiles.set(variant.name, await saveFile(suffix, variantScale, () => variant.encode(image)));
    }
    savedScans.push({ name, originalFile, variantFiles });
  }
  if (savedScans.length === 0) throw new Error('The input paths contain no readable line scan with a known scale.');
  return { savedScans, scales };
}

/**
 * Runs `segment` twice: on all scans and variants, then on scans compressed below the BM from the first run.
 * `variantDirectory` can be reused as a cache by calls with the same `scans`.
 */
export async function measureRepeatability(
  scans: AsyncIterable<InputScan>,
  outputDirectory: string,
  options: CommandOptions,
  variantDirectory = path.join(outputDirectory, 'variants'),
): Promise<RepeatabilityResult> {
  const compressedDirectory = path.join(outputDirectory, 'compressed');
  mkdirSync(compressedDirectory, { recursive: true });
  const { savedScans, scales } = await writeVariants(scans, variantDirectory);
  const results = await runSegment(variantDirectory, scales, path.join(outputDirectory, 'variant-results'), options);
  const getGiven = (file: string, column: string) => results.getMeasurement(file, column).given;

  const compressedScales = new Map<string, Scale>();
  for (const { originalFile } of savedScans) {
    const bm = await results.readFrameColumn(originalFile, 'boundaries', 'bm');
    if (bm.every(Number.isNaN)) continue;
    const image = await readPlane(path.join(variantDirectory, originalFile));
    const compressed = compressBelowBoundary(image, interpolateGaps(bm), COMPRESSION_FACTOR);
    writeFileSync(path.join(compressedDirectory, originalFile), await encodePlane(compressed));
    compressedScales.set(originalFile, scales.get(originalFile)!);
  }
  let compressedResults: SegmentResults | undefined;
  if (compressedScales.size > 0) {
    const resultDirectory = path.join(outputDirectory, 'compressed-results');
    compressedResults = await runSegment(compressedDirectory, compressedScales, resultDirectory, options);
  }

  const getVariantPairs = (column: string) =>
    savedScans.flatMap(({ name, originalFile, variantFiles }) =>
      [...variantFiles].map(([variantName, file]) => ({
        scanName: name,
        variantName,
        original: getGiven(originalFile, column),
        variant: getGiven(file, column),
      })),
    );
  const getCompressionPairs = (column: string) =>
    savedScans
      .filter(({ originalFile }) => compressedScales.has(originalFile))
      .map(({ name, originalFile }) => ({
        scanName: name,
        variantName: 'compressed',
        original: COMPRESSION_FACTOR * getGiven(originalFile, column),
        variant: compressedResults!.getMeasurement(originalFile, column).given,
      }));
  return {
    originalThicknesses: savedScans.map(({ originalFile }) => getGiven(originalFile, THICKNESS_COLUMN)),
    thicknessPairs: getVariantPairs(THICKNESS_COLUMN),
    cviPairs: getVariantPairs('cvi'),
    compressionPairs: Object.fromEntries(
      [THICKNESS_COLUMN, 'mean_thickness_um'].map((column) => [column, getCompressionPairs(column)]),
    ),
  };
}

function formatWorstPairs(pairs: NamedPair[], digitCount: number): string[] {
  const getChange = ({ original, variant }: ValuePair) => Math.abs(variant - original);
  return pairs
    .filter((pair) => !Number.isNaN(getChange(pair)))
    .toSorted((a, b) => getChange(b) - getChange(a))
    .slice(0, WORST_CASE_COUNT)
    .map(
      ({ scanName, variantName, original, variant }) =>
        `  ${scanName}, ${variantName}: expected ${original.toFixed(digitCount)}, got ${variant.toFixed(digitCount)}`,
    );
}

function formatFlips(pairs: NamedPair[]): string {
  const counts = [...Map.groupBy(pairs.filter(isFlip), ({ scanName }) => scanName)]
    .toSorted(([, a], [, b]) => b.length - a.length)
    .slice(0, WORST_CASE_COUNT)
    .map(([scanName, flips]) => `${scanName} (${flips.length})`);
  return counts.join(', ') || 'none';
}

export function formatRepeatability(result: RepeatabilityResult): string {
  const { originalThicknesses, thicknessPairs, cviPairs, compressionPairs } = result;
  const formatCells = (pairs: NamedPair[], name: string, digitCount: number) => {
    const summary = summarizePairs(pairs.filter(({ variantName }) => name === 'all' || variantName === name));
    return [
      String(summary.comparedCount),
      formatFixed(summary.meanChange, digitCount),
      formatFixed(summary.maxChange, digitCount),
      formatPercent(summary.flipRate),
      formatPercent(summary.yield),
    ];
  };
  const rows = [...SCAN_VARIANTS.map(({ name }) => name), 'all'].map((name) => [
    name,
    ...formatCells(thicknessPairs, name, 1),
    ...formatCells(cviPairs, name, 3),
  ]);
  const compressionLines = Object.entries(compressionPairs).map(([column, pairs]) => {
    const { comparedCount, meanChange, maxChange } = summarizePairs(pairs);
    const bias = mean(omitNaN(pairs.map(({ original, variant }) => variant - original)));
    return `  ${column}: mean ${formatFixed(meanChange, 1)}, worst ${formatFixed(maxChange, 1)}, mean signed ${formatFixed(bias, 1)} (${comparedCount} scans)`;
  });
  const originalYield = computeFraction(originalThicknesses, (thickness) => !Number.isNaN(thickness));
  const createHeader = (unit: string) => ['pairs', `mean ${unit}`, `worst ${unit}`, 'flips', 'yield'];
  return [
    `${originalThicknesses.length} scans, of which ${formatPercent(originalYield)} have a sub-foveal thickness.`,
    `Absolute change of ${THICKNESS_COLUMN} (left) and cvi (right), over the pairs in which both values are given.`,
    'A flip is a pair with one value given and one withheld. Yield is the fraction of variants with a value.',
    formatTable([['variant', ...createHeader('um'), ...createHeader('cvi')], ...rows]),
    `Error in recovering a ${Math.round(100 * (1 - COMPRESSION_FACTOR))}% compression of the tissue below BM:`,
    ...compressionLines,
    `Largest changes of ${THICKNESS_COLUMN}:`,
    ...formatWorstPairs(thicknessPairs, 1),
    'Largest changes of cvi:',
    ...formatWorstPairs(cviPairs, 3),
    'Largest compression errors:',
    ...formatWorstPairs(compressionPairs[THICKNESS_COLUMN]!, 1),
    `Most flips of ${THICKNESS_COLUMN}: ${formatFlips(thicknessPairs)}`,
    `Most flips of cvi: ${formatFlips(cviPairs)}`,
  ].join('\n');
}

/** `args` are the command-line arguments after the benchmark's name. Returns the report. */
export async function runRepeatability(args: string[], temporaryDirectory: string): Promise<string> {
  const { values, positionals } = parseArgs({
    args,
    options: { ...COMMON_OPTIONS, scale: { type: 'string' } },
    allowPositionals: true,
  });
  const scans =
    positionals.length > 0
      ? readInputScans(positionals.map(resolveUserPath), values.scale ? parseScale(values.scale) : undefined)
      : simulateInputScans(parseCount(values.count, DEFAULT_SIMULATED_COUNT));
  const outputDirectory = resolveOutputDirectory(values.output, temporaryDirectory);
  return formatRepeatability(await measureRepeatability(scans, outputDirectory, resolveCommandOptions(values)));
}
