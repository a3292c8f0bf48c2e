import type { RunEvent } from '../graphs/stage.ts';
import { CATALOG_URL } from '../plugins/open-graph.ts';
import { ProgressDisplay } from './progress.ts';

/** `npm` and `npx` forward a signal that the terminal has already delivered; a repeat within this window is ignored. */
const DUPLICATE_SIGNAL_WINDOW_MS = 250;

/** Returns a signal that the first SIGINT or SIGTERM aborts, to drain the run. A second one kills the process. */
function createStopSignal(report: (event: RunEvent) => void): AbortSignal {
  const controller = new AbortController();
  const signalNames = ['SIGINT', 'SIGTERM'];
  const requestStop = () => {
    if (controller.signal.aborted) return;
    report({ kind: 'message', text: 'Finishing the work in progress. Press Ctrl-C again to abort.' });
    controller.abort();
    // Without a handler, the next signal kills the process even while native code is running.
    setTimeout(
      () => signalNames.forEach((signal) => process.off(signal, requestStop)),
      DUPLICATE_SIGNAL_WINDOW_MS,
    ).unref();
  };
  for (const signal of signalNames) process.on(signal, requestStop);
  return controller.signal;
}

const printEvent = (event: RunEvent) => console.log(JSON.stringify({ time: new Date(), ...event }));

/** Calls `task` with the run settings that depend on this process: its stop signal and its event output. */
export async function runInForeground<T>(
  { json }: { json?: boolean },
  task: (settings: { catalogUrl: string; stopping: AbortSignal; report(event: RunEvent): void }) => Promise<T>,
): Promise<T> {
  const display = new ProgressDisplay(process.stderr);
  const report = json ? printEvent : (event: RunEvent) => display.showEvent(event);

  try {
    return await task({ catalogUrl: CATALOG_URL, stopping: createStopSignal(report), report });
  } finally {
    display.close();
  }
}
