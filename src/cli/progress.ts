import progress from 'cli-progress';
import type { RunEvent } from '../graphs/stage.ts';

import { formatProfile } from './profile.ts';

type ProgressEvent = Extract<RunEvent, { kind: 'progress' }> & { total: number };

const LOG_INTERVAL_SECONDS = 10;

const formatDuration = (seconds: number) =>
  `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, '0')}`;

/** Messages contain file names, whose control characters a terminal would interpret. */
const replaceControlCharacters = (text: string) => text.replace(/\p{Cc}/gu, '\ufffd');

/** Shows a progress bar on a TTY, and periodic log lines on any other stream. */
export class ProgressDisplay {
  readonly #stream: NodeJS.WriteStream;
  readonly #bar: progress.SingleBar;
  #itemTotal = 0;
  #statusLine = '';
  /** The first progress event of the current phase and its time in ms, from which the remaining time is estimated. */
  #phase: { unit: string; done: number; startTime: number } | undefined;
  #lastPrintTime = performance.now();

  constructor(stream: NodeJS.WriteStream) {
    this.#stream = stream;
    const barOptions = { stream, format: '{bar} {line}', barsize: 12, clearOnComplete: true, linewrap: true };
    this.#bar = new progress.SingleBar(barOptions, progress.Presets.shades_classic);
  }

  showEvent(event: RunEvent): void {
    if (event.kind === 'total') this.#itemTotal = event.total;
    else if (event.kind === 'progress') this.#showProgress({ ...event, total: event.total ?? this.#itemTotal });
    else if (event.kind === 'status') this.#showStatus(event);
    else if (event.kind === 'message') this.#printLine(event.text);
    else if (event.kind === 'profile') formatProfile(event).forEach((line) => this.#printLine(line));
    else if (event.status === 'failed') this.#printLine(`${event.source}: ${event.reason}`);
  }

  close(): void {
    this.#bar.stop();
    this.#clearStatus();
  }

  /** On a TTY the status stays as the last line. Other streams get it periodically, and whenever `waiting` is 0. */
  #showStatus({ done, waiting, failed }: Extract<RunEvent, { kind: 'status' }>): void {
    const line = `${done} done, ${waiting} waiting, ${failed} failed`;
    if (this.#stream.isTTY) {
      this.#clearStatus();
      this.#stream.write((this.#statusLine = line));
    } else if (waiting === 0 || performance.now() - this.#lastPrintTime > 1000 * LOG_INTERVAL_SECONDS) {
      this.#lastPrintTime = performance.now();
      this.#printLine(line);
    }
  }

  #clearStatus(): void {
    if (!this.#statusLine) return;
    this.#stream.cursorTo(0);
    this.#stream.clearLine(0);
  }

  #showProgress({ done, total, unit, details }: ProgressEvent): void {
    const now = performance.now();
    if (this.#phase?.unit !== unit || done <= this.#phase.done) this.#phase = { unit, done, startTime: now };
    const remainingSeconds = ((total - done) * (now - this.#phase.startTime)) / 1000 / (done - this.#phase.done);
    const remainingText =
      remainingSeconds > 0 && remainingSeconds < Infinity && `${formatDuration(remainingSeconds)} left`;
    const line = [`${done}/${total} ${unit}`, details, remainingText].filter(Boolean).join(', ');
    if (done === total || (!this.#stream.isTTY && now - this.#lastPrintTime > 1000 * LOG_INTERVAL_SECONDS)) {
      this.#lastPrintTime = now;
      this.#printLine(line);
    } else if (this.#bar.isActive) {
      this.#bar.update(done, { line });
    } else {
      this.#bar.start(total, done, { line });
    }
  }

  #printLine(text: string): void {
    this.#bar.stop();
    this.#clearStatus();
    this.#stream.write(`${replaceControlCharacters(text)}\n${this.#statusLine}`);
  }
}
