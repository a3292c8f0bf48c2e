import { useLayoutEffect, useRef } from 'preact/hooks';
import {
  forEachChoroidPixel,
  TISSUE,
  type EditedSegmentation,
  type SerializedSegmentation,
} from '../../choroid/correction.ts';
import { findColumnRuns } from '../../choroid/quality/column-runs.ts';
import { BOUNDARY_NAMES, WITHHELD } from '../../choroid/scan.ts';
import type { Row } from '../../formats/csv.ts';
import type { EditorSettings } from './tools.ts';

const VESSEL_RGBA = [204, 121, 167, 64];
const HATCH_RGBA = [255, 255, 255, 60];

export function VesselLayer({ corrected }: { corrected: EditedSegmentation }) {
  const canvasRef = useRef<HTMLCanvasElement>(null);
  const { width, height, tissue } = corrected;
  useLayoutEffect(() => {
    const imageData = new ImageData(width, height);
    forEachChoroidPixel(corrected, (pixelIndex, x) => {
      if (tissue[pixelIndex] === TISSUE.vessel) imageData.data.set(VESSEL_RGBA, 4 * pixelIndex);
      else if (tissue[pixelIndex] === TISSUE.unknown && (x + Math.floor(pixelIndex / width)) % 8 === 0)
        imageData.data.set(HATCH_RGBA, 4 * pixelIndex);
    });
    canvasRef.current!.getContext('2d')!.putImageData(imageData, 0, 0);
  }, [corrected]);
  return <canvas ref={canvasRef} width={width} height={height} />;
}

const formatSvgPath = (rows: ArrayLike<number | null>): string =>
  Array.from(rows, (row, x) =>
    Number.isFinite(row) ? `${Number.isFinite(rows[x - 1]) ? 'L' : 'M'}${x + 0.5} ${row}` : '',
  ).join('');

/** `unit` is the size of one screen pixel, in scan pixels. */
export function BoundaryLayer(props: {
  corrected: EditedSegmentation;
  automatic?: SerializedSegmentation;
  row: Row;
  settings: EditorSettings;
  unit: number;
}) {
  const { corrected, automatic, row, settings, unit } = props;
  const { width, height, boundaries, withheld } = corrected;
  const foveaX = Number(row.fovea_column) + 0.5;
  const halfWidth = Number(row.width_um) / 2 / Number(row.scale_x_um);
  return (
    <g stroke-width={1.6 * unit}>
      {BOUNDARY_NAMES.map((name, index) => (
        <g class={name}>
          {automatic && (
            <path d={formatSvgPath(automatic.boundaries[name])} stroke-width={1.3 * unit} stroke-dasharray={3 * unit} />
          )}
          <path d={formatSvgPath(boundaries[name])} stroke-width={(name === settings.boundary ? 2.2 : 1.5) * unit} />
          {Array.from(
            findColumnRuns(width, (x) => (withheld[x]! & WITHHELD[name]) > 0),
            ([start, end]) => (
              <rect x={start} width={end - start} y={height + (2 + 5 * index) * unit} height={4 * unit} />
            ),
          )}
        </g>
      ))}
      {foveaX > 0 && (
        <g class="fovea" stroke-width={unit}>
          <path d={`M${foveaX} 0V${height}`} stroke-dasharray={5 * unit} />
          {halfWidth > 0 && (
            <path d={`M${foveaX - halfWidth} ${22 * unit}v${-8 * unit}h${2 * halfWidth}v${8 * unit}`} />
          )}
        </g>
      )}
    </g>
  );
}
