// Components that the report and the review page share.
import { areaY, line, ruleX, ruleY } from '@observablehq/plot';
import type { Row } from '../../formats/csv.ts';
import type { FrameSummary } from '../contents.ts';
import { DISPLAYED_MEASUREMENTS } from '../values.ts';
import { formatMeasurement } from './format.ts';
import { Plot } from './plot.tsx';

export const ROWS_PER_PAGE = 50;

export const Badge = ({ text }: { text: Row[string] }) => (text ? <span class={`badge ${text}`}>{text}</span> : null);

export function Pager({
  page,
  count,
  onPageChange,
}: {
  page: number;
  count: number;
  onPageChange(page: number): void;
}) {
  const endIndex = Math.min(count, (page + 1) * ROWS_PER_PAGE);
  if (count <= ROWS_PER_PAGE) return null;
  return (
    <div class="bar pager">
      <button disabled={page === 0} onClick={() => onPageChange(page - 1)}>
        Previous
      </button>
      {page * ROWS_PER_PAGE + 1}–{endIndex} of {count.toLocaleString('en')}
      <button disabled={endIndex === count} onClick={() => onPageChange(page + 1)}>
        Next
      </button>
    </div>
  );
}

/** Lists the measurements of `row`. A value of `automaticRow` that differs is shown beside it, struck through. */
export function MeasurementList({ row, automaticRow = row }: { row: Row; automaticRow?: Row }) {
  const displayedMeasurements = Object.entries(DISPLAYED_MEASUREMENTS).filter(
    ([, [, unit]]) => !unit || (unit === 'px') === !row.scale_x_um,
  );
  return (
    <dl class="values">
      {displayedMeasurements.map(([column, [label, unit, decimals]]) => {
        const [currentText, automaticText] = [row[column], automaticRow[column]].map((cell) =>
          cell === undefined ? '' : Number(cell).toFixed(decimals),
        );
        return (
          <div key={column}>
            <dt>{label}</dt>
            <dd>
              {automaticText && automaticText !== currentText && <s title="The automatic value">{automaticText}</s>}
              <span data-column={column}>
                {currentText ? `${formatMeasurement(row, column, decimals)} ${unit}` : '—'}
              </span>
            </dd>
          </div>
        );
      })}
    </dl>
  );
}

export function ThicknessProfile({ summary: { sketch, row }, height }: { summary: FrameSummary; height: number }) {
  if (!sketch) return null;
  const { thickness, columns } = sketch;
  const columnWidth = row.scale_x_um ? Number(row.scale_x_um) / 1000 : 1;
  const points = thickness.map((value, index) => ({
    x: ((index + 0.5) * columns * columnWidth) / thickness.length,
    y: value ?? NaN,
  }));
  const foveaPositions = row.fovea_column === undefined ? [] : [(Number(row.fovea_column) + 0.5) * columnWidth];
  return (
    <Plot
      options={{
        height,
        marginLeft: 34,
        marginRight: 8,
        x: { label: row.scale_x_um ? 'Position, mm' : 'Column', domain: [0, columns * columnWidth], ticks: 6 },
        y: { label: `Choroidal thickness, ${row.scale_x_um ? 'µm' : 'px'}`, grid: true, nice: true, ticks: 4 },
        marks: [
          areaY(points, { x: 'x', y: 'y', fill: 'var(--accent)', fillOpacity: 0.14 }),
          line(points, { x: 'x', y: 'y', stroke: 'var(--accent)' }),
          ruleX(foveaPositions, { strokeDasharray: '3 3' }),
          ruleY([0]),
        ],
      }}
    />
  );
}
