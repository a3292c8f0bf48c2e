// These schemas validate the items that plugin stages emit, so that no later stage misreads them silently.
import { z } from 'zod';

const positiveInteger = z.int().positive();
const bytes = z.instanceof(Uint8Array, { error: 'expected a Uint8Array' });
const rows = z.instanceof(Float64Array, { error: 'expected a Float64Array' });
const size = { width: positiveInteger, height: positiveInteger };

const plane = z
  .looseObject({ ...size, pixels: bytes })
  .refine(({ width, height, pixels }) => pixels.length === width * height, 'expected width x height pixels');

export const object = z.looseObject({});

export const scan = z
  .looseObject({ image: plane, labels: plane.optional(), preprocessing: z.array(object), transforms: z.array(object) })
  .refine(({ image, labels = image }) => labels.width === image.width && labels.height === image.height, {
    path: ['labels'],
    error: 'expected the size of the image',
  });

export const crop = z.looseObject({ scan, rectangle: z.looseObject({ ...size, left: z.int(), top: z.int() }) });

export const batch = z
  .looseObject({ ...size, count: z.int().min(0), images: bytes, labels: bytes, preprocessing: z.array(object) })
  .refine(
    ({ count, width, height, images }) => images.length === count * width * height,
    'expected count x width x height pixels',
  )
  .refine(
    ({ count, images, labels }) => [count, images.length].includes(labels.length),
    'expected a label for each pixel, or each patch',
  );

export const prediction = z.looseObject({
  ...size,
  probabilities: z.record(z.string(), plane.optional()),
  transforms: z.array(object),
});

const boundaryRows = z.object({ ilm: rows, bm: rows, csi: rows });

export const segmentation = z
  .looseObject({
    ...size,
    boundaries: boundaryRows,
    uncertainty: z.object({ estimates: boundaryRows, sd: boundaryRows, vesselErrorRates: rows.optional() }).optional(),
    qualityControl: z.enum(['on', 'off']).optional(),
    vessels: plane.optional(),
    targets: z.array(z.string()),
  })
  .refine(({ width, boundaries }) => Object.values(boundaries).every(({ length }) => length === width), {
    path: ['boundaries'],
    error: 'expected a row for each column',
  })
  .refine(
    ({ width, uncertainty: { estimates = {}, sd = {}, vesselErrorRates } = {} }) =>
      [...Object.values<Float64Array>(estimates), ...Object.values<Float64Array>(sd), vesselErrorRates].every(
        (values) => !values || values.length === width,
      ),
    { path: ['uncertainty'], error: 'expected a value for each column' },
  );

export const reference = z.looseObject({ kind: z.enum(['file', 'simulated', 'unusable']) });
export const scanFile = z.looseObject({ path: z.string() });
export const dataset = z.looseObject({ entries: z.array(z.looseObject({ key: z.string(), reference })) });
export const stagedFrame = z.looseObject({ image: z.looseObject(size) });
export const gathered = z.looseObject({ file: object, frames: z.array(object) });
export const tableRows = z.looseObject({ source: z.string(), frames: z.array(object) });
export const scores = z.looseObject({ scores: object });
