import { z } from 'zod';

export const MASK_ROLES = [
  'choroid',
  'vessel',
  'retina',
  'disc',
  'vitreous',
  'sclera',
  'unknown',
  'background',
] as const;
export type MaskRole = (typeof MASK_ROLES)[number];

/** A grey value is encoded as itself, and a colour as this offset plus 0xRRGGBB. */
const COLOUR_OFFSET = 2 ** 24;

export const encodeMaskValue = (red: number, green: number, blue: number): number =>
  red === green && green === blue ? red : COLOUR_OFFSET + (red << 16) + (green << 8) + blue;

export const formatMaskValue = (value: number): string =>
  value < COLOUR_OFFSET ? String(value) : `#${(value - COLOUR_OFFSET).toString(16).padStart(6, '0')}`;

type Range = [number, number];

function parseRange(text: string): Range | undefined {
  if (/^#[\da-f]{6}$/i.test(text)) {
    const [red, green, blue] = Buffer.from(text.slice(1), 'hex');
    const value = encodeMaskValue(red!, green!, blue!);
    return [value, value];
  }
  const [, low, high = low] = /^(\d{1,5})(?:\s*-\s*(\d{1,5}))?$/.exec(text) ?? [];
  return low !== undefined && Number(low) <= Number(high) ? [Number(low), Number(high)] : undefined;
}

const valueRangesSchema = z.union([z.string(), z.int()]).transform((rawValue, context) => {
  const ranges = String(rawValue)
    .split(',')
    .map((part) => parseRange(part.trim()));
  if (ranges.every((range) => range !== undefined)) return ranges;
  context.addIssue({
    code: 'custom',
    message: `Found "${rawValue}": expected values such as 230, 26-204 or #ffff00, with commas between`,
  });
  return z.NEVER;
});

const hasOverlap = (a: Range[] = [], b: Range[] = []) =>
  a.some(([low, high]) => b.some(([from, to]) => low <= to && from <= high));

/** Maps mask values to roles. 0 is background unless it is listed. An empty legend means that 255 is choroid. */
export const legendSchema = z
  .strictObject(
    Object.fromEntries(MASK_ROLES.map((role) => [role, valueRangesSchema.optional()])) as Record<
      MaskRole,
      z.ZodOptional<typeof valueRangesSchema>
    >,
  )
  .transform((legend, context) => {
    const listedRoles = MASK_ROLES.filter((role) => legend[role]);
    if (listedRoles.length === 0) return { choroid: [[255, 255]] } as typeof legend;
    if (!legend.choroid)
      context.addIssue({ code: 'custom', path: ['choroid'], message: 'The value of the choroid is missing' });
    listedRoles.forEach((role, index) => {
      const other = listedRoles.slice(0, index).find((earlier) => hasOverlap(legend[earlier], legend[role]));
      if (other) context.addIssue({ code: 'custom', path: [role], message: `${role} and ${other} share a value` });
    });
    return legend;
  });

export type Legend = z.output<typeof legendSchema>;

export function getMaskRole(legend: Legend, value: number): MaskRole | undefined {
  const listed = MASK_ROLES.find((role) => legend[role]?.some(([low, high]) => low <= value && value <= high));
  return listed ?? (value === 0 ? 'background' : undefined);
}
