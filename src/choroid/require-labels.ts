import type { Scan } from './scan.ts';
import { RunError } from '../util/errors.ts';
import type { Plane } from '../imaging/plane.ts';

export function requireLabels({ labels }: Scan): Plane {
  if (!labels) throw new RunError('This stage needs labelled scans. Start the graph with find-labelled or simulate.');
  return labels;
}
