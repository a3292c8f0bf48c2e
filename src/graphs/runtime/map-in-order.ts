import { concatMap, filter, finalize, pipe, type MonoTypeOperatorFunction } from 'rxjs';
import { getByteSize } from '../../util/shared-memory.ts';
import type { Entry, Packet } from './packet.ts';
import type { Credit, CreditWindow } from './credit-window.ts';

/** Transforms as many entries concurrently as `window` allows, and emits the results in input order. */
export function mapInOrder(
  transform: (entry: Entry) => Promise<Entry>,
  window: CreditWindow,
): MonoTypeOperatorFunction<Packet> {
  async function transformPacket(input: Packet, credit: Credit): Promise<Packet> {
    const entry = await transform(input.entry);
    input.release();
    credit.setSize(getByteSize(entry));
    return { entry, release: credit.release };
  }

  return pipe(
    concatMap(async (input) => {
      const credit = await window.acquire();
      if (!credit) return undefined;
      const result = transformPacket(input, credit);
      // The second concatMap reports a rejection in input order. Until then it must not count as unhandled.
      result.catch(() => {});
      return { result };
    }),
    filter((started) => started !== undefined),
    concatMap(({ result }) => result),
    finalize(() => window.close()),
  );
}
