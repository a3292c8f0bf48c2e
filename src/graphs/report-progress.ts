import type { FailedItem, Item, StreamContext } from './stage.ts';

/** Yields a sink's items unchanged, and reports progress, each failure and the final totals. */
export async function* reportProgress<T>(items: AsyncIterable<Item<T> | FailedItem>, { report }: StreamContext) {
  let [doneCount, failedCount] = [0, 0];
  for await (const item of items) {
    yield item;
    if ('failure' in item) {
      failedCount++;
      report({ kind: 'message', text: `${item.key}: ${item.failure.message}` });
    }
    report({
      kind: 'progress',
      unit: 'scans',
      done: ++doneCount,
      details: failedCount > 0 ? `${failedCount} failed` : undefined,
    });
  }
  report({ kind: 'message', text: `${doneCount - failedCount} done, ${failedCount} failed.` });
}

export const getStatusRow = (item: Item<unknown> | FailedItem) =>
  'failure' in item
    ? { source: item.key, status: 'failed', reason: item.failure.message }
    : { source: item.key, status: 'ok' };
