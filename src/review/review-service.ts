import { serializeForReview } from '../choroid/frame-evidence.ts';
import { sharp } from '../formats/sharp.ts';
import type { Plane } from '../imaging/plane.ts';
import type { FrameSummary } from '../report/contents.ts';
import { compareByReviewPriority, summarizeFrames } from '../report/frame-summaries.ts';
import { ResultsReader } from '../results/results-reader.ts';
import type { StoredScan } from '../results/stored-scan.ts';
import { InputError } from '../util/errors.ts';
import { createMutex } from '../util/mutex.ts';
import type { OpenFrameResponse, SaveRequest, SaveResponse } from './messages.ts';

/** Compressing would take longer than sending the pixels over the loopback interface. */
const encodeUncompressedPng = ({ width, height, pixels }: Plane) =>
  sharp(pixels, { raw: { width, height, channels: 1 } })
    .toColourspace('b-w')
    .png({ compressionLevel: 0 })
    .toBuffer();

/** Serves the review of an output directory. It writes only correction files, so it needs no lock. */
export class ReviewService {
  readonly #reader: ResultsReader;
  readonly #runExclusive = createMutex();

  constructor(outputDirectory: string) {
    this.#reader = new ResultsReader(outputDirectory);
  }

  /** Whether any entry has corrections or reviewed rows, as of the last request. */
  get hasReviews(): boolean {
    const { corrections } = this.#reader;
    return this.#reader.listEntries().some(({ review, content }) => review ?? corrections.getRevisionStamp(content));
  }

  /** Lists every frame, in descending order of review priority. */
  listFrames(): Promise<FrameSummary[]> {
    return this.#runExclusive(async () => {
      await this.#reader.refresh();
      const frames = this.#reader.listEntries().flatMap((entry) => summarizeFrames(entry, [], ['status', 'review']));
      for (const frame of frames) frame.sketch = undefined;
      return frames.toSorted(compareByReviewPriority);
    });
  }

  openFrame(source: string, frame: number): Promise<OpenFrameResponse> {
    return this.#runExclusive(async () => {
      const scan = await this.#openScan(source, frame);
      const saved = await this.#reader.corrections.read(scan.entry.content, frame);
      const correction = saved ?? { automatic: serializeForReview(await scan.readEvidence(frame)), edits: [] };
      return {
        ...(await this.#createResponse(scan, frame)),
        correction,
        automatic: summarizeFrames({ ...scan.entry, reviewed: undefined })[frame]!.row,
      };
    });
  }

  async renderFrame(source: string, frame: number): Promise<Buffer> {
    const scan = await this.#runExclusive(() => this.#openScan(source, frame));
    return encodeUncompressedPng(await scan.readImage(frame));
  }

  /** `onWritten` is called once the correction is on disk, even if measuring it then fails. */
  saveCorrection(source: string, frame: number, request: SaveRequest, onWritten: () => void): Promise<SaveResponse> {
    const { revision, correction } = request;
    const { corrections } = this.#reader;
    return this.#runExclusive(async () => {
      const scan = await this.#openScan(source, frame);
      const { content } = scan.entry;
      if (revision !== corrections.getRevision(content, frame))
        throw new InputError('This scan has been changed in another window. Reload the page to see the change.');
      const { width, height } = await scan.readImage(frame);
      const size = correction?.automatic;
      if (size && (size.width !== width || size.height !== height)) {
        throw new InputError(
          `The correction is for a scan of another size (${size.width} x ${size.height}, not ${width} x ${height}). Reload the page.`,
        );
      }
      await corrections.write(content, frame, correction);
      onWritten();
      return this.#createResponse(scan, frame);
    });
  }

  /** Resolves when all earlier requests have finished. */
  async waitUntilIdle(): Promise<void> {
    await this.#runExclusive(() => {});
  }

  async #openScan(source: string, frame: number): Promise<StoredScan> {
    await this.#reader.refresh('run');
    return this.#reader.openScan(this.#reader.getEntryWithFrame(source, frame));
  }

  async #createResponse(scan: StoredScan, frame: number): Promise<SaveResponse> {
    await this.#reader.updateReviewedRows(scan);
    const revision = this.#reader.corrections.getRevision(scan.entry.content, frame);
    return { revision, lines: summarizeFrames(scan.entry) };
  }
}
