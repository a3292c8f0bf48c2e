import { once } from 'node:events';
import path from 'node:path';
import { promisify } from 'node:util';
import { RunError, UsageError } from '../util/errors.ts';
import { ResultsReader } from '../results/results-reader.ts';
import { ReviewService } from '../review/review-service.ts';
import { TableUpdateScheduler } from '../review/table-update-scheduler.ts';
import { serveReview } from '../review/server.ts';
import { runInForeground } from './foreground.ts';

export async function runReviewCommand(resultsPath: string, { port }: { port?: number }): Promise<void> {
  const outputDirectory = path.resolve(resultsPath);
  if (!ResultsReader.hasResults(outputDirectory))
    throw new UsageError(
      `${resultsPath} holds no results of segment or watch. Give the directory that was their --output.`,
    );
  const service = new ReviewService(outputDirectory);
  const scheduler = new TableUpdateScheduler(outputDirectory);
  const { length: frameCount } = await service.listFrames();
  // An earlier review may have been killed after saving a correction but before updating the tables.
  if (service.hasReviews) scheduler.requestUpdate();
  const { url, server } = await serveReview(service, scheduler, port);

  await runInForeground({}, async ({ stopping, report }) => {
    const schedulerController = new AbortController();
    const schedulerDone = scheduler.run(schedulerController.signal);
    report({
      kind: 'message',
      text: `Scans to review: ${frameCount}. Open this address, and press Ctrl-C here when you are done.`,
    });
    console.log(url);
    await once(stopping, 'abort');
    const serverClosed = promisify(server.close.bind(server))();
    server.closeAllConnections();
    await Promise.all([serverClosed, service.waitUntilIdle()]);
    schedulerController.abort();
    await schedulerDone;
  });
  if (scheduler.lastError)
    throw new RunError(`The corrections are saved, but some are not in the tables yet. ${scheduler.lastError}`);
}
