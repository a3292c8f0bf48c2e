// Only type-checked, never run: tsc fails on an expected error that does not occur.
import { defineSink, Pipeline, ports, z } from 'choroid-pipeline';

const pipeline = new Pipeline();
const references = pipeline.add('simulate', { options: { count: 2 } });
const scans = pipeline.add('read', { from: references });
const firstScans = pipeline.add('take', { from: scans, options: { count: 1 } });
const segmentations = pipeline.add('baseline', { from: [firstScans, scans] });
pipeline.add('score', { from: { scan: scans, segmentation: segmentations } });
pipeline.add('baseline', { from: pipeline.add('mix', { from: { a: scans, b: firstScans } }) });

// @ts-expect-error References are not scans.
pipeline.add('baseline', { from: references });
// @ts-expect-error A generic stage outputs the port type of its input.
pipeline.add('read', { from: firstScans });
// @ts-expect-error The inputs are swapped.
pipeline.add('score', { from: { scan: segmentations, segmentation: scans } });
// @ts-expect-error An input is missing.
pipeline.add('score', { from: { scan: scans } });
// @ts-expect-error Patch sets have the fields of batches, but a different port type.
pipeline.add('batch-patches', { from: pipeline.add('batch', { from: scans }) });
// @ts-expect-error There is no such option.
pipeline.add('simulate', { options: { cuont: 2 } });
// @ts-expect-error A required option is missing.
pipeline.add('predict', { from: scans });
// @ts-expect-error There is no such stage.
pipeline.add('denoise', { from: scans });

const sink = defineSink({
  summary: '',
  options: z.strictObject({}),
  inputs: { input: ports.scans },
  run: async () => {},
});
// @ts-expect-error A sink emits nothing.
pipeline.add('baseline', { from: pipeline.add(sink, { from: scans }) });
// @ts-expect-error A stage that is given as an object is checked too.
pipeline.add(sink, { from: segmentations });

for await (const result of pipeline.results(segmentations)) {
  if ('value' in result) result.value.boundaries.bm satisfies Float64Array;
}
