import v8 from 'node:v8';
import vm from 'node:vm';
import { isMainThread } from 'node:worker_threads';

const BYTES_BETWEEN_COLLECTIONS = 16 * 2 ** 20;
/** A full collection makes V8 drop optimised code, which costs far more than the collection does. */
const MS_BETWEEN_FULL_COLLECTIONS = isMainThread ? 3000 : 15_000;
/**
 * The maximum fraction of the main thread's time in full collections. Its queued items are promoted to the old
 * generation, and it has little optimised code to lose, so it collects as often as this allows.
 */
const MAX_MAIN_THREAD_FRACTION = 0.025;
/** V8 counts a thread's own buffers, and starts a full collection after a few times this many bytes. */
const MAX_TEMPORARY_BYTES = 2 ** 20;

type CollectFunction = (options?: { type: 'minor' }) => void;

function exposeCollector(): CollectFunction {
  v8.setFlagsFromString('--expose-gc');
  return vm.runInNewContext('gc') as CollectFunction;
}

const getExternalBytes = () => v8.getHeapStatistics().external_memory;

/**
 * Shared and native buffers are freed only when every thread has collected its handle, and V8 ignores their size when
 * it schedules collections. Each thread that handles pixels reports their bytes here, which bounds the garbage.
 */
export class GarbageCollectionScheduler {
  #collect: CollectFunction | undefined;
  #bytes = 0;
  #hasTemporaryBuffers = false;
  #nextFullCollectionTime = performance.now() + (isMainThread ? 0 : MS_BETWEEN_FULL_COLLECTIONS);

  /** If `work` allocates large temporary buffers, the next `addBytes` frees them with a cheap minor collection. */
  async trackAllocations<T>(work: () => Promise<T>): Promise<T> {
    const initialBytes = getExternalBytes();
    const result = await work();
    if (getExternalBytes() - initialBytes > MAX_TEMPORARY_BYTES) this.#hasTemporaryBuffers = true;
    return result;
  }

  addBytes(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes < BYTES_BETWEEN_COLLECTIONS && !this.#hasTemporaryBuffers) return;
    this.#bytes = 0;
    this.#hasTemporaryBuffers = false;
    const collect = (this.#collect ??= exposeCollector());
    const startTime = performance.now();
    if (startTime < this.#nextFullCollectionTime) return collect({ type: 'minor' });
    collect();
    const minIntervalMs = isMainThread ? (performance.now() - startTime) / MAX_MAIN_THREAD_FRACTION : Infinity;
    this.#nextFullCollectionTime = performance.now() + Math.min(minIntervalMs, MS_BETWEEN_FULL_COLLECTIONS);
  }
}
