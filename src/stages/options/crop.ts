import { z } from 'zod';

export const numberListOption = z
  .string()
  .transform((text) => text.split(',').map((part) => Number(part.trim() || NaN)));

export const cropOption = numberListOption
  .refine(
    (values) =>
      values.length === 4 && values.every((value, index) => Number.isInteger(value) && value >= (index < 2 ? 0 : 1)),
    'Expected left,top,width,height in pixels',
  )
  .transform(([left, top, width, height]) => ({ left: left!, top: top!, width: width!, height: height! }));
