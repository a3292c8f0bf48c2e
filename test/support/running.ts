import { onTestFinished, vi } from 'vitest';
import type { RunEvent } from '../../src/graphs/stage.ts';
import { startPipeline } from './command.ts';

/** Retries `check` until it does not throw. The 90 s timeout allows for a heavily loaded machine. */
export const waitUntil = <T>(check: () => T) => vi.waitFor(check, { timeout: 90_000, interval: 10 });

/** Starts the CLI with --json, and kills it when the test finishes. */
export function launchPipeline(args: string[]) {
  const { child, output, finished } = startPipeline([...args, '--json']);
  const stop = (signal: NodeJS.Signals = 'SIGTERM') => (child.kill(signal), finished);
  onTestFinished(async () => void (await stop('SIGKILL')));
  const getEvents = <Kind extends RunEvent['kind']>(kind: Kind) =>
    output.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line) as RunEvent)
      .filter((event): event is Extract<RunEvent, { kind: Kind }> => event.kind === kind);
  const waitForCondition = (isSatisfied: () => boolean) =>
    waitUntil(() => {
      if (!isSatisfied())
        throw new Error(`Timed out waiting for ${isSatisfied}. Output:\n${output.stdout}${output.stderr}`);
    });
  return {
    getEvents,
    finished,
    stop,
    waitForCondition,
    waitForMessage: (text: string) =>
      waitForCondition(() => getEvents('message').some((event) => event.text.includes(text))),
    waitForFileCount: (count: number) => waitForCondition(() => getEvents('file').length >= count),
  };
}
