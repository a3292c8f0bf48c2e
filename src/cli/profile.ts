import type { Profile } from '../graphs/runtime/profile.ts';
import { formatColumns } from './print.ts';

const formatPercent = (fraction: number) => `${(100 * fraction).toFixed(0)}%`;

export function formatProfile({ seconds, workers, stages, bottleneck }: Profile): string[] {
  const rows = stages.map(({ id, thread, items, working, waitingForInput, waitingForRoom, load }) => [
    id,
    thread,
    String(items),
    items > 0 ? ((1000 * working) / items).toFixed(1) : '',
    ...[working, waitingForInput, waitingForRoom].map((time) => time.toFixed(2)),
    formatPercent(load),
  ]);
  const header = ['stage', 'thread', 'items', 'ms each', 'working s', 'input wait s', 'output wait s', 'load'];
  const poolStages = stages.filter(({ thread }) => thread === 'pool');
  const explanation = poolStages.some(({ id }) => id === bottleneck)
    ? `It uses the largest share of the pool, whose ${workers} threads were busy ${formatPercent(poolStages.reduce((total, { load }) => total + load, 0))} of the time.`
    : 'It does not run in the pool, so more workers would not help.';
  return [
    ...formatColumns([header, ...rows]),
    `${seconds.toFixed(2)} s in total. The bottleneck is "${bottleneck}". ${explanation}`,
  ];
}
