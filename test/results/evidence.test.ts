import { readdirSync, readFileSync, statSync } from 'node:fs';
import { zstdCompressSync, zstdDecompressSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { createFrameEvidence, serializeForReview, type FrameEvidence } from '../../src/choroid/frame-evidence.ts';
import type { FrameMetadata } from '../../src/choroid/frame-metadata.ts';
import { fuseEvidence } from '../../src/choroid/fuse-evidence.ts';
import { createLabelMap } from '../../src/choroid/label-map.ts';
import { measureFrame } from '../../src/choroid/measure/measure-frame.ts';
import { createRecord } from '../../src/choroid/measure/record.ts';
import { WITHHELD, type Segmentation } from '../../src/choroid/scan.ts';
import { loadImage, MAX_BUFFERED_BYTES } from '../../src/results/buffered-image.ts';
import { decodeEvidence, encodeEvidence } from '../../src/results/evidence/evidence-codec.ts';
import { getEvidencePath, readEvidence, writeEvidence } from '../../src/results/evidence/evidence-files.ts';
import { migrateEvidence } from '../../src/results/evidence/migrate-evidence.ts';
import { groupByAcquisition } from '../../src/results/group-items.ts';
import { STAGING_DIRECTORY } from '../../src/results/layout.ts';
import { stageFrame, writeFrameResults } from '../../src/results/staged-results.ts';
import { getByteSize } from '../../src/util/shared-memory.ts';
import { createTempDirectory, writeTestFile } from '../support/files.ts';
import { generatePlane } from '../support/planes.ts';

const resolvePath = createTempDirectory();
const [WIDTH, HEIGHT] = [96, 64];
const SCALE = { x: 12, y: 4 };
const METADATA: FrameMetadata = {
  source: 'a/b.vol',
  frame: 0,
  firstFrame: 0,
  frameCount: 1,
  pattern: 'line',
  scale: SCALE,
};
const IMAGE = generatePlane(WIDTH, HEIGHT, (x, y) => (7 * x * x + 31 * y) % 256);

const createRows = (getRow: (x: number) => number) => Float64Array.from({ length: WIDTH }, (_, x) => getRow(x));

/** The vessel probabilities take every value. The CSI is withheld in the columns that `isWithheld` selects. */
const createSegmentation = (isWithheld = (x: number) => x >= 40 && x < 50): Segmentation => ({
  width: WIDTH,
  height: HEIGHT,
  boundaries: {
    ilm: createRows((x) => (x < 3 ? NaN : 5.25)),
    bm: createRows((x) => (2000 + 7 * x) / 100),
    csi: createRows((x) => (isWithheld(x) ? NaN : (5000 + 3 * x) / 100)),
  },
  withheld: Uint8Array.from({ length: WIDTH }, (_, x) => (isWithheld(x) ? WITHHELD.csi : 0)),
  vessels: generatePlane(WIDTH, HEIGHT, (x, y) => (x + 37 * y) % 256),
  vesselsUnclear: false,
  fovea: { column: 47.3, weight: 12.5 },
  targets: ['retina', 'choroid', 'vessels'],
});
const EVIDENCE = createFrameEvidence(createSegmentation(), [0, WIDTH]);

describe('an evidence file', () => {
  test('restores the evidence exactly, including members that a later release adds', () => {
    const extended = {
      ...EVIDENCE,
      sd: { csi: Float32Array.of(0.1, NaN) },
      odd: Buffer.of(1),
      offsets: Int16Array.of(-3),
    };
    expect(decodeEvidence(encodeEvidence(extended))).toStrictEqual({ ...extended, odd: Uint8Array.of(1) });
  });

  test.each([-1, 0, 4095, 4096, 10_000, 19_999])('restores an array of zeros with a 1 at index %i', (oneIndex) => {
    const sparse = {
      ...EVIDENCE,
      sparse: Uint8Array.from({ length: 20_000 }, (_, index) => Number(index === oneIndex)),
    };
    expect(decodeEvidence(encodeEvidence(sparse))).toStrictEqual(sparse);
  });

  test('gives the labels of the unquantized probabilities', () => {
    expect(createLabelMap(decodeEvidence(encodeEvidence(EVIDENCE)))).toEqual(createLabelMap(createSegmentation()));
  });

  test('is rejected by name if it is damaged or has a newer format', () => {
    const directory = resolvePath('rejected');
    writeEvidence(directory, METADATA, EVIDENCE);
    const file = getEvidencePath(directory, METADATA);
    const intact = readFileSync(file);
    const flipped = intact.map((byte, index) => (index === intact.length - 20 ? byte ^ 1 : byte));
    for (const damaged of [intact.subarray(0, 0), intact.subarray(0, -50), flipped]) {
      writeTestFile(file, damaged);
      expect(() => readEvidence(directory, METADATA)).toThrow('evidence/a/b.vol/0.evidence.zst: it is damaged');
    }
    const newer = zstdDecompressSync(intact).toString('latin1').replace('"format":1', '"format":2');
    writeTestFile(file, zstdCompressSync(Buffer.from(newer, 'latin1')));
    expect(() => readEvidence(directory, METADATA)).toThrow('it has format 2, and this release reads format 1');
  });
});

test('accepting a frame without edits measures the profile of the run', () => {
  const correction = { automatic: serializeForReview(EVIDENCE), edits: [] };
  expect(measureFrame(IMAGE, fuseEvidence({ correction }), 'perpendicular', SCALE)).toEqual(
    measureFrame(IMAGE, fuseEvidence({ evidence: EVIDENCE }), 'perpendicular', SCALE),
  );
});

test.each<[string, FrameEvidence]>([
  ['measured', EVIDENCE],
  ['vessel-less', { ...EVIDENCE, vessels: undefined, vesselsUnclear: true }],
  ['cropped', { ...EVIDENCE, span: [2, 90] }],
  [
    'failed',
    createFrameEvidence(
      createSegmentation(() => true),
      [0, WIDTH],
    ),
  ],
])('evidence migrated from the output files of a %s frame gives the same review', async (name, evidence) => {
  const directory = resolvePath(name);
  const staged = stageFrame(directory, METADATA, evidence, IMAGE);
  const frame = await writeFrameResults(directory, { metadata: METADATA, ...staged }, 'vertical');
  const { frames } = createRecord([frame], { width: 3000, thickness: 'vertical' });
  const [left, right] = evidence.span;
  const migrated = await migrateEvidence(directory, METADATA, frames[0]!, {
    left,
    top: 0,
    width: right - left,
    height: HEIGHT,
  });
  expect(serializeForReview(migrated!)).toEqual({ ...serializeForReview(evidence), qualityControl: undefined });
});

describe('a gathered volume', () => {
  async function gatherVolume(directory: string, frameCount: number) {
    async function* generateFrames() {
      for (let frame = 0; frame < frameCount; frame++) {
        const metadata = { ...METADATA, pattern: 'volume', frame, frameCount } as const;
        yield { key: `#${frame}`, epoch: 0, metadata, value: stageFrame(directory, metadata, EVIDENCE, IMAGE) };
      }
    }
    const items = await Array.fromAsync(groupByAcquisition(generateFrames()));
    expect(items).toHaveLength(1);
    return items[0]!.value;
  }

  test('of a few frames keeps its pixels in memory', async () => {
    expect(getByteSize(await gatherVolume(resolvePath('small'), 3))).toBe(3 * WIDTH * HEIGHT);
    expect(readdirSync(resolvePath('small'))).toEqual(['evidence']);
  });

  test('of 4,096 frames holds no array in memory, and each frame can still be measured', async () => {
    const directory = resolvePath('large');
    expect(4096 * WIDTH * HEIGHT).toBeGreaterThan(MAX_BUFFERED_BYTES);
    const volume = await gatherVolume(directory, 4096);
    expect(getByteSize(volume)).toBe(0);
    expect(JSON.stringify(volume).length / 4096, 'bytes of metadata per frame').toBeLessThan(512);
    expect(statSync(getEvidencePath(directory, METADATA)).size).toBeLessThan(WIDTH * HEIGHT);

    const lastFrame = volume.frames[4095]!;
    expect(loadImage(lastFrame.image!)).toEqual(IMAGE);
    const { profile } = measureFrame(IMAGE, fuseEvidence({ evidence: EVIDENCE }), 'vertical', SCALE);
    expect(await writeFrameResults(directory, lastFrame, 'vertical')).toEqual({
      metadata: lastFrame.metadata,
      profile,
    });
    expect(readdirSync(resolvePath('large', STAGING_DIRECTORY))).toHaveLength(4095);
  });
});
