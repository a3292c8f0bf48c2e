import { Observable, Subscription, type Subscriber } from 'rxjs';
import type { Packet } from './packet.ts';

/**
 * Multicasts a stream to `consumerCount` subscribers. It subscribes to `source` once all have subscribed, releases a
 * packet once all have released it or unsubscribed, and unsubscribes when none remains.
 */
export function broadcast(source: Observable<Packet>, consumerCount: number): Observable<Packet> {
  if (consumerCount === 1) return source;
  const unreleased = new Map<Subscriber<Packet>, Set<() => void>>();
  const connection = new Subscription();
  let subscriberCount = 0;

  function deliverPacket({ entry, release }: Packet): void {
    const consumers = [...unreleased];
    let referenceCount = consumers.length;
    const packets = consumers.map(([, pendingReleases]) => {
      const releaseReference = () => {
        if (pendingReleases.delete(releaseReference) && --referenceCount === 0) release();
      };
      pendingReleases.add(releaseReference);
      return { entry, release: releaseReference };
    });
    consumers.forEach(([consumer], index) => consumer.next(packets[index]!));
  }

  const notifyAll = (notify: (consumer: Subscriber<Packet>) => void) => Array.from(unreleased.keys()).forEach(notify);

  return new Observable((consumer) => {
    const pendingReleases = new Set<() => void>();
    unreleased.set(consumer, pendingReleases);
    if (++subscriberCount === consumerCount) {
      const observer = {
        next: deliverPacket,
        error: (error: unknown) => notifyAll((subscriber) => subscriber.error(error)),
        complete: () => notifyAll((subscriber) => subscriber.complete()),
      };
      connection.add(source.subscribe(observer));
    }
    return () => {
      unreleased.delete(consumer);
      pendingReleases.forEach((release) => release());
      if (unreleased.size === 0) connection.unsubscribe();
    };
  });
}
