import { useMemo, useState } from 'preact/hooks';
import { getSdColumn } from '../../choroid/measure/measurement.ts';
import { getFramePath } from '../../results/layout.ts';
import type { MapSummary, FrameSummary } from '../contents.ts';
import { DISPLAYED_MEASUREMENTS } from '../values.ts';
import { FILTERS, filterFrames, formatFrameName, formatMeasurement, encodeFileUrl } from './format.ts';
import { Badge, ThicknessProfile, MeasurementList } from './components.tsx';
import { RowTable, Table, type Column } from './table.tsx';

const createMeasurementColumn = (title: string, column: keyof typeof DISPLAYED_MEASUREMENTS): Column<FrameSummary> => ({
  title,
  getValue: ({ row }) => row[column],
  render: ({ row }) => formatMeasurement(row, column, DISPLAYED_MEASUREMENTS[column][2]),
});

const createBadgeColumn = (title: string, column: string): Column<FrameSummary> => ({
  title,
  getValue: ({ row }) => row[column],
  render: ({ row }) => <Badge text={row[column]} />,
});

const COLUMNS: Column<FrameSummary>[] = [
  { title: 'Scan', class: 'source', getValue: formatFrameName },
  createBadgeColumn('Status', 'status'),
  createBadgeColumn('Review', 'review'),
  { title: 'Eye', getValue: ({ row }) => row.eye },
  createMeasurementColumn('Subfoveal, µm', 'subfoveal_thickness_um'),
  createMeasurementColumn('Mean, µm', 'mean_thickness_um'),
  createMeasurementColumn('CVI', 'cvi'),
  createMeasurementColumn('Coverage', 'scan_coverage'),
  { title: 'Reason', class: 'reason-cell', getValue: ({ row }) => row.reason },
];

export const Picture = ({ file, alt }: { file: string; alt: string }) => (
  <a href={encodeFileUrl(file)}>
    <img key={file} src={encodeFileUrl(file)} alt={alt} />
  </a>
);

function MapDetail({ map: { pictures, row } }: { map: MapSummary }) {
  const fields = Object.keys(row).flatMap((column) => /^etdrs_(.*)_coverage$/.exec(column)?.[1] ?? []);
  const columnSuffixes = { 'thickness, µm': 'um', 'volume, mm³': 'mm3', CVI: 'cvi', coverage: 'coverage' };
  const rows = fields.map((field) => ({
    'ETDRS field': field.replace('_', ' '),
    ...Object.fromEntries(
      Object.entries(columnSuffixes).flatMap(([title, suffix]) => [
        [title, row[`etdrs_${field}_${suffix}`]],
        [`${title}_sd`, row[getSdColumn(`etdrs_${field}_${suffix}`)]],
      ]),
    ),
  }));
  return (
    <>
      <div class="maps">
        {pictures.map((file) => (
          <Picture file={file} alt="Map" />
        ))}
      </div>
      <RowTable columns={['ETDRS field', ...Object.keys(columnSuffixes)]} rows={rows} />
    </>
  );
}

function FrameDetail({ summary, map }: { summary: FrameSummary; map?: MapSummary }) {
  const { overlayInfix, row } = summary;
  return (
    <section class="detail">
      <h2>
        {formatFrameName(summary)} <Badge text={row.status} /> <Badge text={row.review} />
      </h2>
      {row.reason && <p class="reason">{row.reason}</p>}
      {overlayInfix && (
        <figure>
          <Picture file={getFramePath(summary, 'overlay.jpg', overlayInfix)} alt="No overlay" />
          <figcaption>ILM blue, BM yellow, CSI orange, vessels pink. A line that is withheld is not drawn.</figcaption>
        </figure>
      )}
      <ThicknessProfile summary={summary} height={170} />
      {row.status !== 'failed' && <MeasurementList row={row} />}
      {map && <MapDetail map={map} />}
    </section>
  );
}

export function ScanBrowser({ frames, maps }: { frames: FrameSummary[]; maps: MapSummary[] }) {
  const [filter, setFilter] = useState('All');
  const [searchText, setSearchText] = useState('');
  const rows = useMemo(() => filterFrames(frames, filter, searchText), [filter, searchText]);
  const [selectedFrame, setSelectedFrame] = useState(frames.find(({ sketch }) => sketch) ?? frames[0]);
  return (
    <div class="scans">
      <section>
        <div class="bar">
          {Object.entries(FILTERS).map(([name, predicate]) => (
            <button aria-pressed={name === filter} onClick={() => setFilter(name)}>
              {name} <b>{frames.filter(predicate).length.toLocaleString('en')}</b>
            </button>
          ))}
          <input
            type="search"
            placeholder="Find a name"
            onInput={(event) => setSearchText(event.currentTarget.value)}
          />
        </div>
        <Table columns={COLUMNS} rows={rows} selectedRow={selectedFrame} onSelect={setSelectedFrame} />
      </section>
      {selectedFrame && <FrameDetail summary={selectedFrame} map={maps[selectedFrame.mapIndex ?? -1]} />}
    </div>
  );
}
