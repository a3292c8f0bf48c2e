/** Measures training throughput, and the fraction of the time that the device was idle while waiting for a batch. */
export class ThroughputMeter {
  #startTime: number | undefined;
  #sampleCount = 0;
  #runningStepCount = 0;
  #isFetching = false;
  #idleSince: number | undefined;
  #idleMs = 0;

  /** Awaits `batch`, and counts the part of the wait during which no step runs as idle time. */
  async measureFetch<T>(batch: Promise<T>): Promise<T> {
    this.#isFetching = true;
    this.#updateIdleTime();
    try {
      return await batch;
    } finally {
      this.#isFetching = false;
      this.#updateIdleTime();
    }
  }

  async measureStep<T>(sampleCount: number, result: Promise<T>): Promise<T> {
    this.#startTime ??= performance.now();
    this.#runningStepCount++;
    try {
      return await result;
    } finally {
      this.#runningStepCount--;
      this.#sampleCount += sampleCount;
      this.#updateIdleTime();
    }
  }

  get samplesPerSecond(): number {
    return (1000 * this.#sampleCount) / this.#getElapsedMs();
  }

  /** From 0 to 1, since the first step. */
  get idleFraction(): number {
    return this.#idleMs / this.#getElapsedMs();
  }

  #getElapsedMs(): number {
    return this.#startTime === undefined ? Infinity : performance.now() - this.#startTime;
  }

  #updateIdleTime(): void {
    const now = performance.now();
    this.#idleMs += now - (this.#idleSince ?? now);
    const isIdle = this.#isFetching && this.#runningStepCount === 0 && this.#startTime !== undefined;
    this.#idleSince = isIdle ? now : undefined;
  }
}
