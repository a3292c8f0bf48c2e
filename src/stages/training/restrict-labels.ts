import { z } from 'zod';
import { findCompleteColumns, extractBoundaries } from '../../choroid/labelled-boundaries.ts';
import { VITREOUS, within } from '../../choroid/labels.ts';
import { findColumnsInsideMargins } from '../../choroid/margins.ts';
import { getScanGrid } from '../../choroid/scan.ts';
import { defineMap } from '../../graphs/stage.ts';
import { createPlane, type Plane } from '../../imaging/plane.ts';
import { scans } from '../ports.ts';
import { marginOptions } from '../options/margins.ts';
import { requireLabels } from '../../choroid/require-labels.ts';

function fillColumns(plane: Plane, columns: number[], value: number): Plane {
  if (columns.length === 0) return plane;
  const result = createPlane(plane);
  result.pixels.set(plane.pixels);
  for (let y = 0; y < plane.height; y++) for (const x of columns) result.pixels[y * plane.width + x] = value;
  return result;
}

export default defineMap({
  summary: 'Excludes the margins, and columns that lack a boundary, from training or scoring.',
  options: z.strictObject({
    ...marginOptions,
    incomplete: z
      .enum(['keep', 'ignore', 'blank'])
      .default('keep')
      .describe('For a column without all three boundaries: blank makes it black and all vitreous, as Kugelman does.'),
  }),
  input: scans,
  output: scans,

  run(scan, { left, right, incomplete }) {
    const insideColumns = new Set(findColumnsInsideMargins(getScanGrid(scan), { left, right }, 'start'));
    const labels = requireLabels(scan);
    const columns = Array.from({ length: labels.width }, (_, x) => x);
    const completeColumns = new Set(incomplete === 'keep' ? columns : findCompleteColumns(extractBoundaries(labels)));
    const incompleteColumns = columns.filter((x) => !completeColumns.has(x));
    const marginColumns = columns.filter((x) => !insideColumns.has(x));
    const isBlanked = incomplete === 'blank';
    return {
      ...scan,
      image: isBlanked ? fillColumns(scan.image, incompleteColumns, 0) : scan.image,
      labels: fillColumns(fillColumns(labels, incompleteColumns, isBlanked ? within(VITREOUS) : 0), marginColumns, 0),
    };
  },
});
