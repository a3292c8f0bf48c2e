import { zip, type Observable } from 'rxjs';
import { getItemHeader, type Entry, type Packet } from './packet.ts';

function combineEntries(names: string[], entries: Entry[]): Entry {
  const failureOrSkip = entries.find((entry) => 'failure' in entry) ?? entries.find((entry) => 'skipped' in entry);
  const values = entries.map((entry, index) => [names[index], 'value' in entry ? entry.value : undefined]);
  return failureOrSkip ?? { ...getItemHeader(entries[0]!), value: Object.fromEntries(values) };
}

/** Zips branches that each carry exactly one entry for each entry of a common upstream. */
export function joinBranches(branches: Record<string, Observable<Packet>>): Observable<Packet> {
  const names = Object.keys(branches);
  return zip(Object.values(branches), (...packets) => ({
    entry: combineEntries(
      names,
      packets.map(({ entry }) => entry),
    ),
    release: () => packets.forEach((packet) => packet.release()),
  }));
}
