import { render } from 'preact';
import type { Report, Section } from '../contents.ts';
import { ChartFigure } from './chart.tsx';
import { readEmbeddedData } from './format.ts';
import './report.css';
import { Picture, ScanBrowser } from './scan-browser.tsx';
import { RowTable } from './table.tsx';

const RELOAD_INTERVAL_MS = 10_000;

const { title, summary, isLive, scans, sections } = readEmbeddedData<Report>();
const points = sections.flatMap(({ charts = [] }) => charts.flatMap((chart) => chart.points));
const allSeries = [...new Set(points.flatMap(({ series }) => series ?? []))];

function ReportSection({ section: { title, note, table, charts = [], pictures = [] } }: { section: Section }) {
  const nonEmptyCharts = charts.filter(({ points }) => points.length > 0);
  if (!table?.rows.length && nonEmptyCharts.length + pictures.length === 0) return null;
  return (
    <section>
      <h2>{title}</h2>
      {note && <p class="muted">{note}</p>}
      {table ? (
        <RowTable {...table} />
      ) : (
        <div class="figures">
          {nonEmptyCharts.map((chart) => (
            <ChartFigure chart={chart} allSeries={allSeries} />
          ))}
          {pictures.map(({ file, caption }) => (
            <figure>
              <Picture file={file} alt={caption} />
              <figcaption>{caption}</figcaption>
            </figure>
          ))}
        </div>
      )}
    </section>
  );
}

document.title = title;
if (isLive) setTimeout(() => location.reload(), RELOAD_INTERVAL_MS);
render(
  <main>
    <header>
      <h1>{title}</h1>
      <p class="muted">{summary}</p>
    </header>
    {scans && <ScanBrowser {...scans} />}
    {sections.map((section) => (
      <ReportSection section={section} />
    ))}
  </main>,
  document.body.appendChild(document.createElement('div')),
);
