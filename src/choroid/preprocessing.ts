import { z } from 'zod';
import { compensateAttenuation } from '../imaging/attenuation.ts';
import { applyClahe } from '../imaging/clahe.ts';
import type { Plane } from '../imaging/plane.ts';
import { splitIntoTiles } from '../imaging/tiles.ts';
import { preprocessingStepSchema, type PreprocessingStep } from './preprocessing-step.ts';
import type { Scan } from './scan.ts';
import { standardizeScan } from './standardize/standardize-scan.ts';
import { stackStripOnPatch } from './strip/training-patch.ts';
import { shrinkScan } from './transforms.ts';

/** A model stores these steps, and inference repeats them. */
export const preprocessingSchema = z.array(preprocessingStepSchema).refine(
  (steps) =>
    getPatchSteps(steps)
      .slice(1)
      .every(({ step }) => !['tile', 'strip', 'shrink', 'standardize'].includes(step)),
  'None of tile, strip, shrink and standardize may follow tile or strip',
);

/** The steps from `tile` or `strip` on, which training applies to each patch and inference to each tile or scan. */
export function getPatchSteps<Step extends { step: string }>(steps: Step[]): Step[] {
  const firstIndex = steps.findIndex(({ step }) => step === 'tile' || step === 'strip');
  return firstIndex < 0 ? [] : steps.slice(firstIndex);
}

const applyFilter = (scan: Scan, filter: (image: Plane) => Plane): Scan =>
  scan.tiles
    ? { ...scan, tiles: scan.tiles.map((tile) => ({ ...tile, image: filter(tile.image) })) }
    : { ...scan, image: filter(scan.image) };

function applyStep(scan: Scan, step: PreprocessingStep): Scan {
  const { image } = scan;
  switch (step.step) {
    case 'shrink': {
      const y = Math.max(1, Math.round(image.height / (step.rows ?? image.height)));
      return shrinkScan(scan, { x: step.columns ? Math.max(1, Math.round(image.width / step.columns)) : y, y });
    }
    case 'standardize':
      return standardizeScan(scan, { x: step.lateralUm, y: step.axialUm });
    // These leave the pixels unchanged here. Inference implements `mirror` and `strip`, and a plugin's stage `custom`.
    case 'strip':
    case 'mirror':
    case 'custom':
      return scan;
    case 'tile': {
      const { width, height, overlap } = step;
      return image.width === width && image.height === height
        ? scan
        : { ...scan, tiles: splitIntoTiles(image, { width, height }, overlap) };
    }
    case 'clahe':
      return applyFilter(scan, (plane) => applyClahe(plane, step));
    case 'compensate': {
      const { exponent, floor } = step;
      if (exponent === undefined) return scan;
      return applyFilter(scan, (plane) => compensateAttenuation(plane, exponent, floor));
    }
  }
}

export const preprocessScan = (scan: Scan, steps: PreprocessingStep[]): Scan => ({
  ...steps.reduce(applyStep, scan),
  preprocessing: [...scan.preprocessing, ...steps.filter(({ step }) => step !== 'custom')],
});

/** For a training patch, the `strip` step follows the labelled BM, where inference follows the predicted one. */
export function preprocessPatch(patch: Scan, steps: PreprocessingStep[]): Scan {
  const preprocessed = preprocessScan(patch, steps);
  return steps.some(({ step }) => step === 'strip') ? stackStripOnPatch(preprocessed) : preprocessed;
}

/** Records a custom preprocessing step. A model that is trained on such scans rejects scans without the same step. */
export const withStep = (scan: Scan, name: string, options?: z.output<z.ZodJSONSchema>): Scan => ({
  ...scan,
  preprocessing: [...scan.preprocessing, { step: 'custom', name, options }],
});
