import { InputError } from '../util/errors.ts';
import type { Grid } from './scan.ts';
import { mapToReadGrid } from './transforms.ts';

/** The number of columns to exclude at each side, on the read grid. */
export interface Margins {
  left: number;
  right: number;
}

export const NO_MARGINS: Margins = { left: 0, right: 0 };

/** The columns of `grid` that overlap the range between the margins, or with `rule` "start", that start in it. */
export function findColumnsInsideMargins(grid: Grid, { left, right }: Margins, rule: 'overlap' | 'start'): number[] {
  const { size, mapColumnRange } = mapToReadGrid(grid);
  if (left + right >= size.width)
    throw new InputError(`The margins of ${left} and ${right} leave none of the image's ${size.width} columns.`);
  return Array.from({ length: grid.width }, (_, x) => x).filter((x) => {
    const [start, end] = mapColumnRange(x, x + 1);
    return (rule === 'overlap' ? end > left : start >= left) && start < size.width - right;
  });
}
