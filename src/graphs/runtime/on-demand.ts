import { setImmediate } from 'node:timers/promises';
import { Observable, type Subscriber } from 'rxjs';
import { getByteSize } from '../../util/shared-memory.ts';
import { Inbox } from './inbox.ts';
import type { Entry, Packet } from './packet.ts';
import type { CreditWindow } from './credit-window.ts';

/** Without a periodic yield, resolved promises would starve the event loop, and so signals and the pool's replies. */
const ITEMS_PER_EVENT_LOOP_YIELD = 256;

async function pumpEntries(
  entries: AsyncIterable<Entry>,
  window: CreditWindow,
  subscriber: Subscriber<Packet>,
): Promise<void> {
  let entryCount = 0;
  let credit = await window.acquire();
  if (!credit) return;
  for await (const entry of entries) {
    credit.setSize(getByteSize(entry));
    subscriber.next({ entry, release: credit.release });
    if (++entryCount % ITEMS_PER_EVENT_LOOP_YIELD === 0) await setImmediate();
    credit = await window.acquire();
    if (!credit) return;
  }
}

/**
 * Runs a generator over its inputs as an Observable, acquiring a credit before it requests each entry. `trackWork`
 * receives a promise that settles after the generator's cleanup.
 */
export function generateOnDemand(
  inputs: Observable<Packet>[],
  generate: (inputs: AsyncIterable<Entry>[]) => AsyncIterable<Entry>,
  window: CreditWindow,
  trackWork: (work: Promise<unknown>) => void,
): Observable<Packet> {
  return new Observable((subscriber) => {
    const inboxes = inputs.map((input) => new Inbox(input));
    trackWork(
      pumpEntries(generate(inboxes), window, subscriber).then(
        () => subscriber.complete(),
        (error) => subscriber.error(error),
      ),
    );
    return () => {
      window.close();
      for (const inbox of inboxes) inbox.cancel();
    };
  });
}
