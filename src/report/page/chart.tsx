import { dot, line, ruleY, text, type Markish } from '@observablehq/plot';
import { mean, computeStandardDeviation } from '../../statistics/descriptive.ts';
import type { Chart } from '../contents.ts';
import { formatCell } from './format.ts';
import { Plot } from './plot.tsx';

const ACCENT_COLOR = 'var(--accent)';

function createAgreementMarks({ points }: Chart): Markish[] {
  const differences = points.map(({ y }) => y);
  const bias = mean(differences);
  const halfWidth = 1.96 * computeStandardDeviation(differences);
  const limits = [bias - halfWidth, bias + halfWidth].filter(Number.isFinite);
  return [
    ruleY([bias]),
    ruleY(limits, { strokeDasharray: '4 3' }),
    text([bias, ...limits], { y: (y) => y, text: formatCell, frameAnchor: 'right', textAnchor: 'start', dx: 4 }),
  ];
}

/** `allSeries` names the series of the whole report, so that a series has the same colour in every chart. */
export function ChartFigure({ chart, allSeries }: { chart: Chart; allSeries: string[] }) {
  const { kind, title, points, logX, hasUnitAxes } = chart;
  const hasSeries = points.some(({ series }) => series);
  const positionChannels = { x: 'x', y: 'y' };
  const color = hasSeries ? 'series' : ACCENT_COLOR;
  const marks =
    kind === 'lines' || kind === 'steps'
      ? [
          line(points, {
            ...positionChannels,
            stroke: color,
            curve: kind === 'steps' ? 'step-before' : 'linear',
            tip: true,
            marker: points.length < 30 && 'dot',
          }),
        ]
      : [
          kind === 'agreement' ? createAgreementMarks(chart) : [],
          dot(points, {
            ...positionChannels,
            fill: color,
            r: 4,
            fillOpacity: 0.7,
            title: hasSeries ? 'series' : 'name',
            tip: true,
          }),
        ];
  const axisOptions = { grid: true, ticks: logX ? 3 : 5, ...(hasUnitAxes ? { domain: [0, 1] } : { nice: true }) };
  return (
    <figure>
      <h3>{title}</h3>
      <Plot
        options={{
          height: 280,
          marginRight: kind === 'agreement' ? 56 : 20,
          x: {
            ...axisOptions,
            label: chart.x,
            tickFormat: points.some(({ x }) => x >= 10_000) ? '~s' : logX ? '~g' : undefined,
            type: logX ? 'log' : 'linear',
          },
          y: { ...axisOptions, label: chart.y, tickFormat: ',.5~r' },
          ...(hasSeries && { color: { legend: true, domain: allSeries } }),
          marks,
        }}
      />
    </figure>
  );
}
